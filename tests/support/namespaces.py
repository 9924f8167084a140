"""Machines for one test: network namespaces on a bridge, with no route to anywhere else."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from uuid import uuid4

from tests.support.zookeeper import need

CLONE_NEWNET = 0x40000000


class Machines:
    """Machine N has the address 10.0.0.N. The bridge has a namespace too."""

    def __init__(self, config):
        need(config, shutil.which("ip"), "iproute2")
        self.prefix = f"minikafka-{uuid4().hex[:8]}"
        self.switch = f"{self.prefix}-switch"
        attempt = subprocess.run(["ip", "netns", "add", self.switch], capture_output=True)
        need(config, attempt.returncode == 0, f"root, for namespaces: {attempt.stderr.decode()}")
        self.made = [self.switch]

    def build(self, numbers):
        ip(f"-n {self.switch} link add bridge0 up type bridge")
        for number in numbers:
            name = f"{self.prefix}-{number}"
            ip(f"netns add {name}")
            self.made.append(name)
            ip(f"-n {self.switch} link add port{number} up type veth peer name eth0 netns {name}")
            ip(f"-n {name} address add 10.0.0.{number}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
            ip(f"-n {name} link set lo up")
            self.plug_in(number)

    def on(self, number):
        """What to put before a command, to run it on a machine."""
        return ["ip", "netns", "exec", f"{self.prefix}-{number}"]

    def cut_off(self, number):
        """Its packets vanish, and neither end is told."""
        ip(f"-n {self.switch} link set port{number} nomaster")

    def plug_in(self, number):
        ip(f"-n {self.switch} link set port{number} master bridge0")

    @contextmanager
    def inside(self, number):
        """Put this thread, and the threads that it starts, on a machine."""
        with (
            open("/proc/thread-self/ns/net") as home,
            open(f"/run/netns/{self.prefix}-{number}") as machine,
        ):
            enter(machine)
            try:
                yield
            finally:
                enter(home)

    def remove(self):
        for name in self.made:
            ip(f"netns delete {name}")


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def enter(namespace):
    """`os.setns` is new in Python 3.12."""
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
