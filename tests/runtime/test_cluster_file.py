import re
from importlib import metadata

import pytest
import yaml

from tests.processes import ROOT, Process, answers, free_ports, wait_for

CLUSTER = yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_it_fits_rays_schema_and_opens_no_dashboard():
    if f"ray=={metadata.version('ray')}\n" not in (ROOT / "constraints.txt").read_text():
        pytest.skip("cluster.yaml is for the Ray that it installs, which constraints.txt names")
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(CLUSTER)
    validate_config(config)
    commands = " ".join(c for key, value in config.items() if "_commands" in key for c in value)
    assert "0.0.0.0" not in commands
    assert "ray-wheels" not in commands
    assert set(re.findall(r"pip install.*? -c (\S+)", commands)) == {"constraints.txt"}
    assert (config["auth_mode"], "security_group" in config["provider"]) == ("token", False)
    worker = config["available_node_types"]["gpu"]
    assert worker["min_workers"] == 0
    assert f"ZSLRAY_GPUS={worker['resources']['GPU']} " in commands
    assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}


def test_gpu_nodes_get_the_compiler_that_triton_needs():
    for script in (" ".join(CLUSTER["setup_commands"]), (ROOT / "clusters/Dockerfile").read_text()):
        assert re.search(r"apt-get .*install .*\bgcc\b", script)


@pytest.mark.slow
def test_its_mlflow_command_starts_a_server(tmp_path):
    from mlflow import MlflowClient

    (port,) = free_ports(1)
    (start,) = [command for command in CLUSTER["head_start_ray_commands"] if "mlflow" in command]
    # `wait` keeps the server among the shell's offspring, which end with the block.
    script = f"{CLUSTER['setup_commands'][0]}\n{start}\nwait".replace("5000", str(port))
    with Process("bash", "-c", script, env={"HOME": str(tmp_path)}) as shell:
        shell.until(lambda: answers(port))
        client = MlflowClient(f"http://127.0.0.1:{port}")
        wait_for(lambda: "startup complete" in (tmp_path / "mlflow/server.log").read_text())
        assert client.get_experiment(client.create_experiment("kept")).name == "kept"
    assert (tmp_path / "mlflow/mlflow.db").exists()
