"""Two hosts on one machine: network namespaces joined by a cable, and to nothing else."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from harness.needs import need


class Host:
    """A namespace that lasts as long as its idle process. `prefix` runs a command in it."""

    def __init__(self, cleanup, address, *unshare):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen([*unshare, "sh", "-c", "echo; exec cat"], **pipes)
        cleanup.enter_context(holder)
        need(holder.stdout.readline(), "permission to make namespaces")
        self.address, self.pid = address, holder.pid
        self.prefix = ("nsenter", f"--target={self.pid}", "-U", "-n", "--preserve-credentials")

    def ip(self, words):
        subprocess.run([*self.prefix, "ip", *words.split()], check=True)


@contextmanager
def two_hosts():
    need(all(map(shutil.which, ["ip", "unshare", "nsenter"])), "iproute2 and util-linux")
    with ExitStack() as cleanup:
        server = Host(cleanup, "192.0.2.1", "unshare", "--map-root-user", "--net")
        node = Host(cleanup, "192.0.2.2", *server.prefix, "unshare", "--net")
        server.ip(f"link add cable type veth peer name cable netns {node.pid}")
        for host in server, node:
            host.ip(f"address add {host.address}/24 dev cable")
            host.ip("link set cable up")
        yield server, node
