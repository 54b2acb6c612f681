import pytest

from nbnn_cli.network import devices


@pytest.mark.parametrize(("release", "expected"), [("2.5.1+cu121", None), ("2.10.0", "cuda")])
def test_an_old_pytorch_that_happens_to_be_installed_is_left_alone(monkeypatch, release, expected):
    torch = pytest.importorskip("torch", reason="the `deep` extra is not installed")
    monkeypatch.setattr(devices, "version", lambda name: release)
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion(release))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    assert devices.installed_gpu() == expected
