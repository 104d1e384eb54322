"""Reading one request from the site's SuperNode and writing its reply back, one chunk at a time."""

from collections.abc import Callable
from typing import cast

from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import SubStatus
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree, PullObjectRequest, PullObjectResponse
from flwr.proto.node_pb2 import Node
from flwr.proto.runtime_pb2 import PullAppMessagesRequest, PushAppMessagesRequest, PushTaskOutputRequest
from flwr.supercore.inflatable.inflatable_object import (
    InflatableObject,
    get_all_nested_objects,
    get_object_head_values_from_object_content,
    get_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_protobuf_utils import make_push_object_fn_protobuf
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, inflatable_class_registry

from crossward.federation.deployment.flower.records import pack, unpack
from crossward.federation.deployment.flower.tasks import FlowerTask
from crossward.federation.protocol.messages import Payload


class Delivery:
    """The request that belongs to one SuperNode task, and the means to reply to it.

    Args:
        task: The task that this process has claimed.
        pause: Called between polls. It may raise an exception to stop waiting.
    """

    def __init__(self, task: FlowerTask, pause: Callable[[], None]) -> None:
        self._client = task.client
        self._node, self._run_id, self._pause = Node(node_id=task.node_id), task.run.run_id, pause
        while not (pulled := self._client.PullMessages(PullAppMessagesRequest())).messages_list:
            pause()
        self._envelope, self._tree = message_from_proto(pulled.messages_list[0]), pulled.message_object_trees[0]
        self._reply_id = ""

    def read_request(self) -> Payload:
        """Read and return the request. The SuperNode then frees its copy."""
        message = cast(Message, self._inflate(self._tree))
        self._client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(node=self._node, run_id=self._run_id, message_object_id=self._tree.object_id)
        )
        return unpack(message.content)

    def reply_message(self, reply: Payload) -> Message:
        """The reply as a Flower message, addressed to the sender of the request."""
        return Message(pack(reply), reply_to=self._envelope)

    def push_reply(self, reply: Message) -> None:
        """Upload the reply to the SuperNode."""
        with no_object_id_recompute():
            self._reply_id = reply.metadata.__dict__["_message_id"] = reply.object_id
            envelope = message_to_proto(remove_content_from_message(reply))
            upload = self._client.PushMessages(
                PushAppMessagesRequest(messages_list=[envelope], message_object_trees=[get_object_tree(reply)])
            )
            push = make_push_object_fn_protobuf(self._client.PushObject, self._node, self._run_id, upload.session_id)
            parts = get_all_nested_objects(reply)
            for part_id in dict.fromkeys(upload.objects_to_push):
                push(part_id, parts[part_id].deflate())

    def wait_until_sent(self) -> None:
        """Wait until the SuperNode has sent the reply and freed it, then mark the task as completed."""
        while self._pull(self._reply_id).object_found:
            self._pause()
        self._client.PushTaskOutput(PushTaskOutputRequest(sub_status=SubStatus.COMPLETED))

    def _inflate(self, tree: ObjectTree) -> InflatableObject:
        """Rebuild an object from its chunks. Flower's own function keeps all chunks to the end, doubling the memory."""
        children = {part.object_id: self._inflate(part) for part in tree.children}
        while not (pulled := self._pull(tree.object_id)).object_available:
            if not pulled.object_found:
                raise ObjectPullError(tree.object_id, "the request was cancelled")
            self._pause()
        content = pulled.object_content
        kind, _, _ = get_object_head_values_from_object_content(content)
        return inflatable_class_registry[kind].inflate(content, children=children)

    def _pull(self, object_id: str) -> PullObjectResponse:
        return self._client.PullObject(PullObjectRequest(node=self._node, run_id=self._run_id, object_id=object_id))
