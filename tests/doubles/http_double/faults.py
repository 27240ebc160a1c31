"""Scripted faults, and the requests that they hold back."""

import re
import threading
from dataclasses import InitVar, dataclass

from .routing import Refusal

ACTIONS = {"reply", "cut", "lose_reply", "cut_body", "stall", "hold", "repeat"}


@dataclass
class Fault:
    action: str = "reply"
    method: str = None
    path: str = None  # A regular expression, searched for in the path.
    nth: int = 1  # The first matching request that is struck.
    times: object = 1  # How many are struck, or "always".
    after_effect: bool = False
    status: int = 500
    code: str = None  # The service's name for the error.
    retry_after: object = None
    location: str = None
    html: bool = False
    seconds: float = 3600
    count: int = 1
    matched: int = 0
    struck: int = 0
    own_actions: InitVar[dict] = {}  # The service's further actions, each with the path that it strikes by default.

    def __post_init__(self, own_actions):
        if self.action not in (actions := sorted({*ACTIONS, *own_actions})):
            raise Refusal(400, f"action must be one of {actions}")
        self.path = self.path or own_actions.get(self.action, "")
        if self.action == "lose_reply":
            self.action, self.after_effect = "cut", True

    def strikes(self, request):
        if self.method not in (None, request.method) or not re.search(self.path, request.path):
            return False
        self.matched += 1
        if self.matched < self.nth or self.struck == self.times:
            return False
        self.struck += 1
        return True


class Traffic:
    """The faults in force, the requests seen and those now held. Every method needs `lock` held."""

    def __init__(self):
        self.lock = threading.Condition()
        self.faults, self.requests, self.held = [], [], []

    def reset(self):
        self.release(drop=True)
        self.faults, self.requests = [], []

    def hold(self, request, seconds):
        """Waits for a release or for the time to pass, and tells whether the request goes on."""
        entry = {"method": request.method, "path": request.path, "thread": threading.get_ident()}
        self.held.append(entry)
        self.lock.notify_all()
        self.lock.wait_for(lambda: "drop" in entry, seconds)
        self.held.remove(entry)
        self.lock.notify_all()
        return not entry.get("drop")

    def release(self, drop):
        """Returns once the released requests have had their effect."""
        released = list(self.held)
        for entry in released:
            entry["drop"] = drop
        self.lock.notify_all()
        self.lock.wait_for(lambda: not any(entry in self.held for entry in released))
        return len(released)
