"""The state of each request in the SuperLink's memory. This module runs in the SuperLink's process.

It fills three gaps in Flower's Grid, which cannot tell that a reply is complete without loading it, takes a minute to
notice a killed site, and never frees a request that nobody answers.
"""

from enum import StrEnum

from flwr.app import Message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL, ErrorCode
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import NodeStatus
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree
from flwr.supercore.object_store import NoObjectInStoreError


class RequestState(StrEnum):
    """How far a request to one site has got."""

    UNFETCHED = "unfetched"
    """The site has not fetched it yet."""
    OPEN = "open"
    """The site has fetched it, and no complete reply has arrived."""
    ANSWERED = "answered"
    """A complete reply is waiting."""
    LOST = "lost"
    """It must be sent again."""


class RequestStore:
    """The requests that the SuperLink stores for the sites, and their replies."""

    def __init__(self, state: InMemoryLinkState) -> None:
        self._state = state

    def node_of(self, public_key: bytes) -> int | None:
        """The node id that is registered for a public key, or None."""
        return self._state.get_node_id_by_public_key(public_key)

    def admit(self, node: int) -> None:
        """Mark a node as seen but offline. Flower refuses to connect an online node, or to write to an unseen one."""
        self._state.acknowledge_node_heartbeat(node, HEARTBEAT_DEFAULT_INTERVAL)
        self._state.nodes[node].status = NodeStatus.OFFLINE

    def has_request(self, node: int) -> bool:
        """Whether a complete request is waiting for the site to fetch it."""
        return any(not request.metadata.delivered_at and self._is_complete(request) for request in self._requests(node))

    def cancel_lost(self, node: int) -> None:
        """Cancel the requests that a polling node fetched but never answered, so that they are resent.

        A SuperNode polls only after it has sent its reply, so it must have lost them.
        """
        for request in self._requests(node):
            if request.metadata.delivered_at and self.request_state(request.metadata.message_id) is RequestState.OPEN:
                self.cancel(request.metadata.message_id)

    def request_state(self, request_id: str) -> RequestState:
        """The state of one request."""
        request, reply = self._request_and_reply(request_id)
        if request is None:
            return RequestState.LOST
        if reply is None or not self._is_complete(reply):
            return RequestState.OPEN if request.metadata.delivered_at else RequestState.UNFETCHED
        if reply.has_error() and reply.error.code == ErrorCode.CLIENT_APP_CRASHED:  # The site was suspended.
            self.cancel(request_id)
            return RequestState.LOST
        # Flower would swap the reply for an error if the site had since gone offline.
        self._state.acknowledge_node_heartbeat(request.metadata.dst_node_id, HEARTBEAT_DEFAULT_INTERVAL)
        return RequestState.ANSWERED

    def cancel(self, request_id: str) -> None:
        """Free a request and any part of its reply. A reply that arrives later is rejected."""
        with self._state.lock:
            _, reply = self._request_and_reply(request_id)
            self._state.delete_messages({request_id})
        self._state.object_store.delete(request_id)
        if reply is not None:
            self._state.object_store.delete(reply.metadata.message_id)

    def _requests(self, node: int) -> list[Message]:
        with self._state.lock:
            requests = list(self._state.message_ins_store.values())
        return [request for request in requests if request.metadata.dst_node_id == node]

    def _request_and_reply(self, request_id: str) -> tuple[Message | None, Message | None]:
        with self._state.lock:
            reply_id = self._state.message_ins_id_to_message_res_id.get(request_id, "")
            return self._state.message_ins_store.get(request_id), self._state.message_res_store.get(reply_id)

    def _is_complete(self, message: Message) -> bool:
        store, root = self._state.object_store, message.metadata.message_id
        try:
            if not store.get(root):
                return False
            return all(store.get(part.object_id) for part in iterate_object_tree(store.get_object_tree(root)))
        except NoObjectInStoreError:
            return False
