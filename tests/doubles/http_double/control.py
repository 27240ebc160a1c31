"""Routes under /_control/, by which a test steers and inspects a double. Each is a POST with a JSON object."""

from .faults import Fault
from .routing import Refusal, Request


class Control:
    """Each public method is the route of the same name, and its arguments are the members of the JSON object."""

    def __init__(self, account, traffic, own_actions):
        self._account, self._traffic, self._own_actions = account, traffic, own_actions

    def reset(self):
        self._traffic.reset()
        self._account.reset()

    def switches(self, **values):
        for name, value in values.items():
            self._account.switches.set(name, value)
        return self._account.switches.values()

    def fault(self, **fields):
        self._traffic.faults.append(Fault(**fields, own_actions=self._own_actions))

    def faults(self):
        return [vars(fault) for fault in self._traffic.faults]

    def clear_faults(self):
        self._traffic.faults.clear()

    def wait_until_held(self, count=1, seconds=30):
        if not self._traffic.lock.wait_for(lambda: len(self._traffic.held) >= count, seconds):
            raise Refusal(408, f"{len(self._traffic.held)} of {count} requests were held after {seconds} s")
        return [{"method": entry["method"], "path": entry["path"]} for entry in self._traffic.held]

    def release(self, drop=False):
        return self._traffic.release(drop)

    def requests(self, method=None, path=None):
        selector = Fault(method=method, path=path, times="always")
        return [seen for seen in self._traffic.requests if selector.strikes(Request(seen["method"], seen["path"], {}))]
