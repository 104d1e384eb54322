"""One request out of the site's SuperNode, and its reply back in, a chunk at a time."""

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
from crossward.federation.deployment.flower.tasks import Task
from crossward.federation.protocol.messages import Payload


class Delivery:
    """The message of a SuperNode's task. `pause` is called while waiting, and may raise to give up."""

    def __init__(self, task: Task, pause: Callable[[], None]) -> None:
        self._client = task.client
        self._node, self._run_id, self._pause = Node(node_id=task.node_id), task.run.run_id, pause
        while not (pulled := self._client.PullMessages(PullAppMessagesRequest())).messages_list:
            pause()
        self._envelope, self._tree = message_from_proto(pulled.messages_list[0]), pulled.message_object_trees[0]
        self._reply_id = ""

    def open(self) -> Payload:
        """The request, which the SuperNode then frees."""
        message = cast(Message, self._inflate(self._tree))
        self._client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(node=self._node, run_id=self._run_id, message_object_id=self._tree.object_id)
        )
        return unpack(message.content)

    def wrap(self, reply: Payload) -> Message:
        return Message(pack(reply), reply_to=self._envelope)

    def hand_over(self, reply: Message) -> None:
        """Give the reply to the SuperNode."""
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

    def see_off(self) -> None:
        """Wait until the SuperNode has sent the reply, which is when it frees it."""
        while self._pull(self._reply_id).object_found:
            self._pause()
        self._client.PushTaskOutput(PushTaskOutputRequest(sub_status=SubStatus.COMPLETED))

    def _inflate(self, tree: ObjectTree) -> InflatableObject:
        """Flower's own way holds every chunk until the last array is built, which doubles the memory."""
        children = {part.object_id: self._inflate(part) for part in tree.children}
        while not (pulled := self._pull(tree.object_id)).object_available:
            if not pulled.object_found:
                raise ObjectPullError(tree.object_id, "the request was withdrawn")
            self._pause()
        content = pulled.object_content
        kind, _, _ = get_object_head_values_from_object_content(content)
        return inflatable_class_registry[kind].inflate(content, children=children)

    def _pull(self, object_id: str) -> PullObjectResponse:
        return self._client.PullObject(PullObjectRequest(node=self._node, run_id=self._run_id, object_id=object_id))
