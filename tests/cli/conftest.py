from types import SimpleNamespace

import pytest

from eigentilt.cli import run


@pytest.fixture
def eigentilt(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, words=" ".join(out.split()))

    return call
