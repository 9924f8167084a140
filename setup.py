"""Compile the one per-record loop with mypyc, where that is possible.

The module's source is always installed, and Python prefers a compiled module that lies beside it.
So a machine with no C compiler loses speed and nothing else. `minikafka --version` says which runs.
"""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MODULE = "minikafka.wire.record_walk"
SOURCE = "minikafka/wire/record_walk.py"


class CompileIfPossible(build_ext):
    def run(self):
        self.extensions = []
        if self.editable_mode or self.inplace:
            return  # A compiled module in the checkout would hide every edit to its source.
        try:
            from mypyc.build import mypycify

            options = ["--config-file=", "--follow-imports=skip", f"--cache-dir={self.build_temp}"]
            self.distribution.ext_modules = mypycify([*options, SOURCE])
            compilation = build_ext(self.distribution)
            compilation.ensure_finalized()
            compilation.run()
        except (Exception, SystemExit) as error:  # mypyc exits on an error.
            self.warn(f"{MODULE} stays pure Python, because it could not be compiled: {error}")
            # Half of a build, or what an earlier one left, must not be installed.
            for pattern in "*.so", "*.pyd":
                for path in Path(self.build_lib).rglob(pattern):
                    path.unlink()


# The extension stands in for mypyc's, which exist only once the build has begun.
setup(ext_modules=[Extension(MODULE, [])], cmdclass={"build_ext": CompileIfPossible})
