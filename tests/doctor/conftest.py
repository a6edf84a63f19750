import pytest

from baleen_trainer import cli
from baleen_trainer.admin.doctor import amavis, host, sendmail
from rigs.daemon import Daemon


@pytest.fixture
def doctor(tmp_path, capsys, monkeypatch):
    """Runs `baleen doctor` on a daemon's settings, blind to the machine's own mail servers."""
    monkeypatch.setattr(sendmail, "DEFAULT_CONFIG", tmp_path / "no-sendmail.cf")
    monkeypatch.setattr(amavis, "DEFAULT_CONFIG", ())

    def run(daemon: Daemon, *options, settings="", programs=None):
        monkeypatch.setattr(host, "find_program", (programs or {}).get)
        config = tmp_path / "baleen.toml"
        config.write_text(
            f'socket = "{daemon.socket}"\nmetrics = "{daemon.metrics_address}"\n'
            f'state_dir = "{daemon.state_dir}"\n{settings}'
        )
        status = cli.main(["doctor", "--config", str(config), *map(str, options)])
        return status, capsys.readouterr().out

    return run
