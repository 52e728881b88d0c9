"""Rewrite a network so that it computes the same function with fewer passes over memory."""

import operator
from collections.abc import Callable
from copy import deepcopy
from typing import TypeVar

import torch
from timm.layers import BatchNormAct2d
from timm.models.vgg import ConvMlp
from torch import fx, nn
from torch.fx.experimental.optimization import fuse

from eigentilt.vision.acceleration.convolution import FusedConvolution

Network = TypeVar("Network", bound=nn.Module)


def frozen_copy(network: Network, dtype: torch.dtype) -> Network:
    """A copy in `dtype` that needs no gradients of its own. Weights that stay as they are share memory."""
    weights = {
        id(weight): nn.Parameter(weight.detach().to(dtype), requires_grad=False)
        for weight in network.parameters()
    }
    return deepcopy(network, weights).to(dtype)


def folded(module: nn.Module) -> fx.GraphModule:
    """A copy with batch norms folded into the convolutions before them. Gradients still flow."""
    module = frozen_copy(module, torch.float32)
    for name, layer in list(module.named_modules()):
        if type(layer) is BatchNormAct2d:  # timm's norm and activation in one, which `fuse` does not know
            norm = nn.BatchNorm2d(layer.num_features, layer.eps, affine=layer.affine).eval()
            norm.load_state_dict(layer.state_dict(), strict=False)
            module.set_submodule(name, nn.Sequential(norm, layer.act))
        elif type(layer) is ConvMlp:  # it branches on its input's size, which tracing can't follow
            module.set_submodule(name, nn.Sequential(layer.fc1, layer.act1, layer.fc2, layer.act2))
    traced = fx.symbolic_trace(module)
    for node in list(traced.graph.nodes):
        if _is(traced, node, nn.Identity) or _is(traced, node, nn.Dropout):
            node.replace_all_uses_with(node.args[0])
            traced.graph.erase_node(node)
    result = fuse(traced, inplace=True, no_trace=True)
    assert isinstance(result, fx.GraphModule)
    return result


def with_fused_convolutions(network: fx.GraphModule) -> fx.GraphModule:
    """Let each convolution do the residual sum and the ReLU after it. In place."""
    graph = network.graph
    for node in [node for node in graph.nodes if _is(network, node, nn.Conv2d)]:
        convolution = network.get_submodule(node.target)
        assert isinstance(convolution, nn.Conv2d)
        if isinstance(convolution.padding, str) or convolution.padding_mode != "zeros":
            continue
        chain, inputs = [node], [node.args[0]]
        if total := _only_user(node, _is_sum):
            chain.append(total)
            inputs += [term for term in total.args if term is not node]
        if relu := _only_user(chain[-1], lambda user: _is_relu(network, user)):
            chain.append(relu)

        name = f"fused_{node.name}"
        network.add_submodule(name, FusedConvolution(convolution, relu=relu is not None))
        with graph.inserting_after(chain[-1]):
            chain[-1].replace_all_uses_with(graph.call_module(name, tuple(inputs)))
        for replaced in reversed(chain):
            graph.erase_node(replaced)
    network.recompile()
    return network


def final_linear_layer(network: fx.GraphModule) -> str | None:
    """The name of the linear layer that gives the logits, if one does."""
    (logits,) = network.graph.output_node().args
    return str(logits.target) if isinstance(logits, fx.Node) and _is(network, logits, nn.Linear) else None


def _is(network: fx.GraphModule, node: fx.Node, kind: type[nn.Module]) -> bool:
    return node.op == "call_module" and type(network.get_submodule(str(node.target))) is kind


def _is_relu(network: fx.GraphModule, node: fx.Node) -> bool:
    return _is(network, node, nn.ReLU) or node.target in (torch.relu, nn.functional.relu)


def _is_sum(node: fx.Node) -> bool:
    return node.target is operator.add and len(node.all_input_nodes) == 2


def _only_user(node: fx.Node, matches: Callable[[fx.Node], bool]) -> fx.Node | None:
    user = next(iter(node.users), None)
    return user if user is not None and len(node.users) == 1 and matches(user) else None
