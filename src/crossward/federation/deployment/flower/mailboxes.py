"""Where each request stands in the SuperLink's memory.

Flower's Grid cannot say that a reply is whole without loading it, notices a killed site only after a minute, and never
frees a request that nobody answers. This runs in the SuperLink's process and does those three things.
"""

from enum import StrEnum

from flwr.app import Message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL, ErrorCode
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import NodeStatus
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree
from flwr.supercore.object_store import NoObjectInStoreError


class Standing(StrEnum):
    UNFETCHED = "unfetched"
    OPEN = "open"
    ANSWERED = "answered"
    LOST = "lost"


class Mailboxes:
    """The requests that the SuperLink holds for the sites, and their replies."""

    def __init__(self, state: InMemoryLinkState) -> None:
        self._state = state

    def node_of(self, public_key: bytes) -> int | None:
        return self._state.get_node_id_by_public_key(public_key)

    def admit(self, node: int) -> None:
        """Let a site connect and be written to. Flower refuses one that it takes to be online or has never seen."""
        self._state.acknowledge_node_heartbeat(node, HEARTBEAT_DEFAULT_INTERVAL)
        self._state.nodes[node].status = NodeStatus.OFFLINE

    def has_request(self, node: int) -> bool:
        """Whether a whole request waits for the site."""
        return any(not each.metadata.delivered_at and self._is_whole(each) for each in self._requests(node))

    def note_idle(self, node: int) -> None:
        """A SuperNode asks for a request only after it has sent its reply, so one that it took before is lost."""
        for request in self._requests(node):
            if request.metadata.delivered_at and self.standing(request.metadata.message_id) is Standing.OPEN:
                self.withdraw(request.metadata.message_id)

    def standing(self, request_id: str) -> Standing:
        request, reply = self._exchange(request_id)
        if request is None:
            return Standing.LOST
        if reply is None or not self._is_whole(reply):
            return Standing.OPEN if request.metadata.delivered_at else Standing.UNFETCHED
        if reply.has_error() and reply.error.code == ErrorCode.CLIENT_APP_CRASHED:  # Its machine was suspended.
            self.withdraw(request_id)
            return Standing.LOST
        # Flower would swap the reply for an error if the site had since gone offline.
        self._state.acknowledge_node_heartbeat(request.metadata.dst_node_id, HEARTBEAT_DEFAULT_INTERVAL)
        return Standing.ANSWERED

    def withdraw(self, request_id: str) -> None:
        """Free a request and what has come of its reply. A later reply is turned away."""
        with self._state.lock:
            _, reply = self._exchange(request_id)
            self._state.delete_messages({request_id})
        self._state.object_store.delete(request_id)
        if reply is not None:
            self._state.object_store.delete(reply.metadata.message_id)

    def _requests(self, node: int) -> list[Message]:
        with self._state.lock:
            return [each for each in self._state.message_ins_store.values() if each.metadata.dst_node_id == node]

    def _exchange(self, request_id: str) -> tuple[Message | None, Message | None]:
        with self._state.lock:
            reply_id = self._state.message_ins_id_to_message_res_id.get(request_id, "")
            return self._state.message_ins_store.get(request_id), self._state.message_res_store.get(reply_id)

    def _is_whole(self, message: Message) -> bool:
        store, root = self._state.object_store, message.metadata.message_id
        try:
            return bool(store.get(root)) and all(
                store.get(part.object_id) for part in iterate_object_tree(store.get_object_tree(root))
            )
        except NoObjectInStoreError:
            return False
