"""What `cluster.broker(1)` and `cluster.controller` give: one node, to stop, crash or freeze."""

from minikafka.cluster.layout import CLIENT_LISTENER
from minikafka.cluster.loop_thread import LoopThread
from minikafka.cluster.runner import Runner
from minikafka.cluster.supervisor import Supervisor


class NodeHandle:
    def __init__(self, thread: LoopThread, supervisor: Supervisor, runner: Runner) -> None:
        self.id = runner.spec.id
        self._run = thread.run
        self._supervisor = supervisor
        self._runner = runner

    @property
    def pid(self) -> int:
        return self._runner.pid

    def stop(self) -> None:
        """Shut down cleanly, as on SIGTERM."""
        self._run(self._supervisor.stop_node(self._runner))

    def kill(self, *, detect: bool = True) -> None:
        """Crash, as on `kill -9`. The controller is told at once, unless `detect` is false."""
        self._run(self._supervisor.kill_node(self._runner, detect=detect))

    def start(self) -> None:
        """Start again with the same ports and data, and return once it serves."""
        self._run(self._supervisor.start_node(self._runner))

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        """Freeze, as on SIGSTOP. Connections stay open, and nothing is answered."""
        self._run(self._supervisor.pause_node(self._runner))

    def resume(self) -> None:
        self._run(self._supervisor.resume_node(self._runner))


class BrokerHandle(NodeHandle):
    @property
    def host(self) -> str:
        return self._supervisor.layout.addresses[CLIENT_LISTENER][self.id][0]

    @property
    def port(self) -> int:
        return self._supervisor.layout.addresses[CLIENT_LISTENER][self.id][1]
