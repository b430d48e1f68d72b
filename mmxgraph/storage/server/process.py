"""The Neo4j server that a workspace manages: a separate process on loopback ports, which runs until it is stopped."""

import hashlib
import logging
import re
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from pathlib import Path

import msgspec
import psutil

from mmxgraph.core.errors import DISK_FULL_HINT, DataFormatError, StorageError, WorkspaceStateError
from mmxgraph.core.utils.files import atomic_write, file_lock, write_json
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.server.browser import build_style_command
from mmxgraph.storage.server.java import build_java_command, format_memory_limit

logger = logging.getLogger(__name__)

SERVER_TIMEOUT_SECONDS = 180  # to start or to stop
POLL_INTERVAL_SECONDS = 0.05
MAX_PAGE_CACHE_GIB = 1.5  # allocated on demand
MIN_FREE_BYTES = 2**28  # with less, a failed start is attributed to the disk
PASSWORD_HASH_ITERATIONS = 1_024  # as `neo4j-admin dbms set-initial-password` uses
HOME_OPTION = "--home-dir="
LOOPBACK = "127.0.0.1"


class ServerProcessInfo(msgspec.Struct, frozen=True):
    """The last start of the server, as launch.json stores it."""

    pid: int = msgspec.field(name="pid")  # 0 until it is known
    token: str = msgspec.field(name="token")  # on the command line, since the pid may be reused by another process
    bolt_port: int = msgspec.field(name="bolt")
    http_port: int = msgspec.field(name="http")

    def find_process(self) -> psutil.Process | None:
        for pid in [self.pid] if self.pid else psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if self.token in process.cmdline():
                    return process
        return None


class ManagedServer:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self._data_directory = self.home / "data"
        self._import_directory = self.home / "imported"  # a database that replaces the current one at the next start
        self._launch_path = self.home / "launch.json"
        self._password_path = self.home / "password"
        self._log_path = self.home / "console.log"

    @property
    def is_new(self) -> bool:
        """Whether the server has never held data, which is known without starting it."""
        paths = (self._launch_path, self._import_directory, self._data_directory / "databases")
        return not any(path.exists() for path in paths)

    def get_connection_config(self) -> ConnectionConfig | None:
        """Return the address and credentials, or None unless the server is running."""
        info = self._read_process_info()
        if info and self._is_running_here(info) and _is_listening(info.http_port):
            return self._build_connection_config(info)
        return None

    def start(self) -> ConnectionConfig:
        """Download, configure and start the server, skipping each step that is done already."""
        if config := self.get_connection_config():
            return config
        with self._lock_home():
            return self._build_connection_config(self._start())

    def stop(self) -> None:
        if (info := self._read_process_info()) and info.find_process():
            with self._lock_home():
                self._stop()

    @contextmanager
    def pause(self) -> Iterator[list[Path]]:
        """Stop the server for the duration of the block, and yield the directories of its database."""
        with self._lock_home():
            self._stop()
            try:
                yield [self._data_directory / name / "neo4j" for name in ("databases", "transactions")]
            finally:
                self._start()

    def replace_database(self, data_directory: Path) -> None:
        """Stop the server, and move in a Neo4j data directory whose database is installed at the next start."""
        with self._lock_home():
            self._stop()
            self._install_imported_database()
            data_directory.rename(self._import_directory)

    @contextmanager
    def _lock_home(self) -> Iterator[None]:
        marker = self.home / ".gitignore"  # keeps the password out of commits, and is the first file written
        has_server_files = any((self.home / name).exists() for name in ("conf", "data", "imported", "password"))
        is_managed = self._launch_path.exists() or (marker.exists() and marker.read_bytes().strip() == b"*")
        if has_server_files and not is_managed:
            raise WorkspaceStateError(
                f"{self.home} holds files that mmxgraph did not write.", hint="Move them, or set NEO4J_URI."
            )
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with file_lock(self.home):
            if not marker.exists():
                marker.write_text("*\n", encoding="utf-8")
            yield

    def _start(self) -> ServerProcessInfo:
        info = self._read_process_info()
        if not info or not self._is_running_here(info):
            self._stop()
            info = self._launch(previous=info)
        if _wait_until_ready(info):
            return info
        self._stop()
        log = self._log_path.read_text(encoding="utf-8", errors="replace")
        causes = re.findall(r"^Caused by: (.*)", log, re.MULTILINE) or ["its log names no cause"]
        is_disk_full = shutil.disk_usage(self.home).free < MIN_FREE_BYTES  # then the log may be truncated too
        raise StorageError(
            f"Neo4j did not start: {causes[-1]}. See {self._log_path}.", hint=DISK_FULL_HINT if is_disk_full else None
        )

    def _stop(self) -> None:
        if not (info := self._read_process_info()) or not (process := info.find_process()):
            return
        with suppress(psutil.NoSuchProcess):
            process_home = _get_process_home(process)
            deadline = time.monotonic()
            if process_home == self.home:
                process.terminate()
                deadline += SERVER_TIMEOUT_SECONDS
            elif (process_home / self._launch_path.name).exists():
                return  # this directory is a copy, and the process serves the original
            # The server of a moved directory must write nothing more, so it is killed. Neo4j recovers from its log.
            with track_progress("Stopping Neo4j"):
                while info.find_process():
                    if time.monotonic() >= deadline:
                        process.kill()
                    time.sleep(POLL_INTERVAL_SECONDS)

    def _launch(self, previous: ServerProcessInfo | None) -> ServerProcessInfo:
        java_command = build_java_command()
        self._install_imported_database()
        bolt_port, http_port = _find_free_ports([previous.bolt_port, previous.http_port] if previous else [0, 0])
        self._write_settings(bolt_port, http_port)
        if not self._password_path.exists() and not (self._data_directory / "databases" / "system").exists():
            self._create_password()

        logger.debug("Launching Neo4j in %s", self.home)
        token = f"-Dmmxgraph.launch={secrets.token_hex(8)}"
        info = ServerProcessInfo(pid=0, token=token, bolt_port=bolt_port, http_port=http_port)
        write_json(self._launch_path, msgspec.to_builtins(info))  # before the start, so that no server runs unrecorded
        options = [f"{HOME_OPTION}{self.home}", f"--config-dir={self.home / 'conf'}", "--console-mode"]
        with self._log_path.open("wb") as log:
            process = psutil.Popen(
                [*java_command, token, "org.neo4j.server.CommunityEntryPoint", *options],
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        info = msgspec.structs.replace(info, pid=process.pid)
        write_json(self._launch_path, msgspec.to_builtins(info))
        return info

    def _write_settings(self, bolt_port: int, http_port: int) -> None:
        for name in ("conf", "import", "web"):
            (self.home / name).mkdir(exist_ok=True)
        template = resources.files("mmxgraph.storage.server").joinpath("neo4j.conf").read_text(encoding="utf-8")
        settings = template.format(
            bolt_port=bolt_port,
            http_port=http_port,
            style_command=build_style_command(),
            page_cache_size=format_memory_limit(MAX_PAGE_CACHE_GIB),
        )
        (self.home / "conf" / "neo4j.conf").write_text(settings, encoding="utf-8")

    def _create_password(self) -> None:
        """Write a random password, and the file that `neo4j-admin dbms set-initial-password` would write for it.

        This saves starting a second JVM. The password file comes last, so an interrupted call is repeated.
        """
        password = secrets.token_hex(16)
        _write_private_file(self._data_directory / "dbms" / "auth.ini", f"neo4j:{_hash_password(password)}:\n")
        _write_private_file(self._password_path, password)

    def _install_imported_database(self) -> None:
        """Move the imported database into the data directory. An interrupted call can be repeated."""
        for source in self._import_directory.glob("*/neo4j"):
            target = self._data_directory / source.parent.name / source.name
            if target.exists():
                shutil.rmtree(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        shutil.rmtree(self._import_directory, ignore_errors=True)

    def _is_running_here(self, info: ServerProcessInfo) -> bool:
        """Return whether the process serves this directory, and not the one that it was moved or copied from."""
        with suppress(psutil.Error):
            process = info.find_process()
            return process is not None and _get_process_home(process) == self.home
        return False

    def _build_connection_config(self, info: ServerProcessInfo) -> ConnectionConfig:
        if not self._password_path.exists():
            raise DataFormatError(
                f"{self._password_path} is missing.", hint="Restore it from a backup, or use a new workspace."
            )
        return ConnectionConfig(
            f"bolt://{LOOPBACK}:{info.bolt_port}",
            password=self._password_path.read_text(encoding="utf-8").strip(),
            database="neo4j",
            browser_url=f"http://{LOOPBACK}:{info.http_port}/browser/?dbms=bolt://neo4j@{LOOPBACK}:{info.bolt_port}",
        )

    def _read_process_info(self) -> ServerProcessInfo | None:
        """Return None if launch.json is missing or damaged."""
        with suppress(FileNotFoundError, ValueError):
            return msgspec.json.decode(self._launch_path.read_bytes(), type=ServerProcessInfo)
        return None


def _hash_password(password: str) -> str:
    """Return a salted, iterated SHA-256 hash in the notation of Neo4j's credential files."""
    salt = secrets.token_bytes(32)
    digest = salt + password.encode()
    for _ in range(PASSWORD_HASH_ITERATIONS):
        digest = hashlib.sha256(digest).digest()
    return f"SHA-256,{digest.hex().upper()},{salt.hex().upper()},{PASSWORD_HASH_ITERATIONS}"


def _write_private_file(path: Path, text: str) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.touch(mode=0o600)
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def _get_process_home(process: psutil.Process) -> Path:
    homes = (argument.removeprefix(HOME_OPTION) for argument in process.cmdline() if argument.startswith(HOME_OPTION))
    return Path(next(homes, ""))


def _wait_until_ready(info: ServerProcessInfo) -> bool:
    """Return False if the server exits or times out before it accepts queries."""
    deadline = time.monotonic() + SERVER_TIMEOUT_SECONDS
    with track_progress("Starting Neo4j"):
        while not _is_listening(info.http_port):  # this port opens last
            time.sleep(POLL_INTERVAL_SECONDS)
            if not info.find_process() or time.monotonic() > deadline:
                return False
    return True


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _find_free_ports(preferred_ports: list[int]) -> list[int]:
    """Return each preferred port if it is free, so that saved URLs keep working, and otherwise any free port."""
    ports = []
    with ExitStack() as listeners:
        for port in preferred_ports:
            try:
                listener = socket.create_server((LOOPBACK, port))
            except OSError:
                listener = socket.create_server((LOOPBACK, 0))
            ports.append(listeners.enter_context(listener).getsockname()[1])
    return ports
