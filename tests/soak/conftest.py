"""Several hosts on this machine. Each has its own network, name and processes, and all share the files.

Their links meet at a bridge in one more namespace. Nothing joins that to the machine's own network.
If pytest is killed, the hosts end with it, and `ip netns list` shows the empty namespaces that are left.
"""

import contextlib
import ipaddress
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from dataset_content import content  # noqa: F401

NEEDS = "these tests need Linux, root, iproute2 (ip) and util-linux (unshare, nsenter)"
SUBNET = ipaddress.ip_network("192.0.2.0/24")  # set aside for examples, so no real host has these

# The first process of a host. It ends with its input, and the kernel then kills the host's other processes.
BOOT = """
hostname "$1" || exit
for file in hosts resolv.conf; do mount --bind "$2/$file" "/etc/$file" || exit; done
echo up
read -r
"""


def ip(command):
    done = subprocess.run(["ip", *command.split()], capture_output=True, text=True)
    assert done.returncode == 0, f"ip {command}: {done.stderr}hint: {NEEDS}"


class Process(subprocess.Popen):
    """What it prints goes to a file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as file:
            super().__init__(command, stdin=subprocess.PIPE, stdout=file, stderr=file, bufsize=0, **options)

    @property
    def output(self):
        return self.log.read_text()

    def expect(self, text, count=1, seconds=120):
        deadline = time.monotonic() + seconds
        while True:
            running = self.poll() is None and time.monotonic() < deadline
            if self.output.count(text) >= count:
                return
            assert running, f"{self.log.name} has not printed {text!r}:\n{self.output}"
            time.sleep(0.02)

    def finish(self, ok=True, seconds=180):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        assert self.returncode is not None, f"{self.log.name} has not ended:\n{self.output}"
        assert (self.returncode == 0) == ok, self.output

    @contextlib.contextmanager
    def stopped(self):
        """This process is only nsenter, which stops once its child has, and resumes it."""
        (command,) = psutil.Process(self.pid).children()
        command.suspend()
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)


class Host:
    def __init__(self, name, number, switch, folder, stack):
        self.name, self.address, self.mac = name, str(SUBNET[number]), f"02:00:00:00:00:{number:02x}"
        self.namespace = f"{switch}-{name}"
        self._switch, self._port, self._folder, self._stack = switch, f"port{number}", folder, stack
        self._processes = []
        ip(f"netns add {self.namespace}")
        stack.callback(ip, f"netns delete {self.namespace}")
        ip(f"-n {switch} link add {self._port} up type veth peer name eth0 netns {self.namespace}")
        ip(f"-n {self.namespace} link set eth0 address {self.mac} up")
        ip(f"-n {self.namespace} address add {self.address}/{SUBNET.prefixlen} dev eth0")
        ip(f"-n {self.namespace} link set lo up")
        self.restore()

    def boot(self):
        apart = ["unshare", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        command = ["ip", "netns", "exec", self.namespace, *apart, "bash", "-c", BOOT, "boot"]
        self._boot = Process([*command, self.name, self._folder], self._folder / f"{self.name}.log")
        self._stack.callback(self.power_off)
        self._boot.expect("up\n")
        (self._init,) = psutil.Process(self._boot.pid).children()

    def start(self, *command, env=None, cwd="."):
        enter = ["nsenter", f"--target={self._init.pid}", "--net", "--uts", "--pid", "--mount", f"--wd={cwd}"]
        log = self._folder / f"{self.name}.{len(self._processes)}.log"
        self._processes.append(Process([*enter, *map(str, command)], log, env=env))
        return self._processes[-1]

    def cut(self):
        """Drops all packets in both directions. The host still sees its link as up."""
        ip(f"-n {self._switch} link set {self._port} nomaster")

    def restore(self):
        ip(f"-n {self._switch} link set {self._port} master switch")

    def power_off(self):
        """Other hosts hear nothing of it, not even that its connections have closed."""
        self.cut()
        self._boot.stdin.close()
        for process in self._processes:
            process.stdin.close()
            process.wait()
        self._boot.wait()

    def attempts_to_leave(self):
        """How often a process has asked for an address outside the subnet, to which there is no route."""
        with open(f"/proc/{self._init.pid}/net/snmp") as counters:
            names, values = (line.split() for line in counters if line.startswith("Ip:"))
        return int(values[names.index("OutNoRoutes")])


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """A context manager that makes hosts of the given names, and removes them."""
    if (
        sys.platform != "linux"
        or os.geteuid() != 0
        or not all(map(shutil.which, ["ip", "unshare", "nsenter"]))
    ):
        pytest.fail(NEEDS, pytrace=False)

    @contextlib.contextmanager
    def make(*names):
        folder = tmp_path_factory.mktemp("network")
        switch = f"tokenfeed-{os.getpid()}-{folder.name}"
        with contextlib.ExitStack() as stack:
            ip(f"netns add {switch}")
            stack.callback(ip, f"netns delete {switch}")
            ip(f"-n {switch} link add switch up type bridge")
            hosts = [Host(name, number, switch, folder, stack) for number, name in enumerate(names, 1)]
            lines = ["127.0.0.1 localhost", *(f"{host.address} {host.name}" for host in hosts)]
            (folder / "hosts").write_text("\n".join(lines) + "\n")
            (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
            for host in hosts:
                # Without these entries ARP would notice a cut, and fail new connections early.
                for other in set(hosts) - {host}:
                    ip(f"-n {host.namespace} neighbour add {other.address} lladdr {other.mac} dev eth0")
                host.boot()
            yield hosts

    return make
