import torch

from polypseg.networks.dcrnet import InteriorContextualRelation, RegionMemory
from polypseg.networks.registry import build, parse_settings
from polypseg.training.run_folder import RunFolder
from polypseg.training.storage import Checkpoint, RunState, load_checkpoint, save_checkpoint


def small():
    return build(parse_settings({"architecture": "dcrnet", "backbone": "test_resnet", "memory": 5}), 64)


def test_the_queue_is_first_in_first_out():
    memory, seen = RegionMemory(4, 1), []
    for batch in ([1.0, 2], [3.0, 4, 5], [6.0, 7, 8, 9, 10]):
        memory.push(torch.tensor(batch, requires_grad=True)[:, None])
        seen.append(memory.queue[memory.filled > 0, 0].tolist())
    assert seen == [[1, 2], [2, 3, 4, 5], [7, 8, 9, 10]]
    assert not memory.queue.requires_grad


def test_a_checkpoint_restores_the_queue_and_testing_leaves_it_alone(tmp_path):
    network, other, run = small(), small(), RunFolder(tmp_path)
    network(torch.randn(3, 3, 64, 64))
    save_checkpoint(run, Checkpoint(RunState(), None, {"network": network.state_dict()}))
    other.load_state_dict(load_checkpoint(run).parts["network"])
    other.eval()(torch.randn(2, 3, 64, 64))
    assert other.exterior.memory.filled.tolist() == [0, 0, 1, 1, 1]
    assert torch.equal(other.exterior.memory.queue, network.exterior.memory.queue)


def test_icr_starts_as_the_identity():
    x = torch.randn(1, 16, 3, 4)
    assert torch.equal(InteriorContextualRelation(16)(x), x)
