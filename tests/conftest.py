import os
import shlex
import signal
from typing import NamedTuple

import pytest

from mr_canopy.cli import main

# Nothing here may reach AWS, or read the developer's own settings.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_SESSION_TOKEN="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    MRJOB_CONF=os.path.join(os.path.dirname(__file__), "data", "empty.conf"),
    SPARK_LOCAL_IP="127.0.0.1",
)
# A shell starts a background job with Ctrl-C ignored, and the tests' processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("tests.helpers")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `mr-canopy` in `tmp_path`. Strings are split as by a shell; other arguments are not.

    With `fails`, the command must end in a short message, and else it must succeed.
    """
    monkeypatch.chdir(tmp_path)

    def run(*parts, fails=False):
        words = (shlex.split(part) if isinstance(part, str) else [str(part)] for part in parts)
        outcome = Outcome(main([word for some in words for word in some]), *capsys.readouterr())
        assert bool(outcome.status) == fails, outcome.err
        assert not fails or outcome.err.partition("mr-canopy: error: ")[2].count("\n") in range(
            1, 5
        )
        return outcome

    return run
