import torch

from planum.inversion.muon import Muon


def test_matrices_move_as_under_torchs_muon():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((8, 24), (8, 24), (12, 5))]
    ours, theirs = ([each.clone().requires_grad_() for each in start] for _ in range(2))
    optimisers = (
        Muon(ours, 0.01, 0.1),
        torch.optim.Muon(theirs, 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(5):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for first, mine, other in zip(start, ours, theirs, strict=True):
        assert (mine - other).norm() < 0.05 * (other - first).norm()  # Torch's is in bfloat16.


def test_a_vector_moves_against_its_gradient_by_a_fixed_step():
    weight = torch.zeros(4, requires_grad=True)
    weight.grad = torch.tensor([30.0, 0, -40, 0])
    Muon([weight], 0.5, 0).step()
    torch.testing.assert_close(weight.detach(), 0.5 * 0.2 * 2 * torch.tensor([-0.6, 0, 0.8, 0]))
