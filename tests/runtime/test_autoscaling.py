"""Ray's real autoscaler, whose workers start from zero as nodes on this machine."""

import json
import shutil
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import psutil
import pytest

import zslray
from tests.processes import ROOT, Cluster, command, free_ports, mlflow_runs, mlflow_server, steps
from tests.tiny_backbones import colour_folders, tiny_backbone
from tests.toys import TOY, traced
from zslray.methods.registry import find_method

pytestmark = pytest.mark.slow

HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
TRAIN = ("train", "eszsl", "--data", "digit-sets", "--json")


@pytest.fixture(scope="module")
def tracking(tmp_path_factory, mlflow_template):
    folder = tmp_path_factory.mktemp("mlflow")
    shutil.copy(mlflow_template, folder / "mlflow.db")
    with mlflow_server(folder, *free_ports(1)) as uri:
        yield uri


@contextmanager
def growing(folder, tracking, *, autoscaler, worker, head_cpus=0):
    """Yields a cluster of up to two workers. Its `driver` is the environment of a command."""
    switches = ["disable_node_updaters", "disable_launch_config_check", "use_node_id_as_ip"]
    provider = {"type": "external", "module": PROVIDER, "head_node_id": HEAD}
    types = {
        "ray.head.default": {"resources": {"CPU": head_cpus}, "max_workers": 0},
        "worker": {"resources": worker | {"object_store_memory": 100 << 20}, "max_workers": 2},
    }
    config = {
        "cluster_name": "growing",
        "max_workers": 2,
        "idle_timeout_minutes": 10,
        "upscaling_speed": 1,
        "provider": provider | dict.fromkeys([*switches, "launch_multiple"], True),
        "head_node_type": "ray.head.default",
        "available_node_types": {k: v | {"node_config": {}} for k, v in types.items()},
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{key}_commands": [] for key in ("initialization", "setup")},
        **{f"{n}_{k}_commands": [] for n in ("head", "worker") for k in ("setup", "start_ray")},
        "cluster_synced_files": [],
    }
    path = folder / "cluster.yaml"
    shared = {"ZSLRAY_STORAGE": str(folder / "storage"), "MLFLOW_TRACKING_URI": tracking}
    head = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    if autoscaler == 2:
        head |= dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], HEAD)
        head["RAY_enable_autoscaler_v2"] = "1"
    with ExitStack() as stack:
        options = (f"--num-cpus={head_cpus}", f"--autoscaling-config={path}")
        cluster = stack.enter_context(Cluster(*options, env=shared))
        config["provider"]["gcs_address"] = cluster.address
        path.write_text(json.dumps(config))
        cluster.start_head(head)
        cluster.driver = cluster.env | {"RAY_ADDRESS": cluster.address}
        yield cluster


def test_an_empty_cluster_grows_its_gpus_and_replaces_a_lost_node(tmp_path, tracking):
    with growing(tmp_path, tracking, autoscaler=2, worker={"CPU": 1, "GPU": 1}) as cluster:
        (tmp_path / "mine.yaml").write_text(
            json.dumps(dict(find_method("bivaegan").recipes["tiny"]))
        )
        train = "zslray train bivaegan --recipe mine.yaml --data digit-sets --name first"
        job = {"command": train, "files": ["mine.yaml"]}
        (tmp_path / "job.yaml").write_text(json.dumps(job | {"env": {"ZSLRAY_GPUS": "1"}}))
        submit = ("submit", tmp_path / "job.yaml", "--address", cluster.url)
        with command(*submit, env=cluster.env) as run:
            assert run.status() == 0
            assert "Waiting for the cluster to grow to 1 × 1 GPU" in run.out
            assert "Warning: The node 127.0.0.1" in run.out

        space = {"method": TOY, "space": {"noise": {"low": 0.01, "high": 0.1}}}
        (tmp_path / "space.yaml").write_text(json.dumps(space))
        tune = ("tune", tmp_path / "space.yaml", "--data", "digit-sets", "--name", "s", "--json")
        settings = {"trace": tmp_path, "pause": 0.5, "eval_every": 4}

        def ended():
            return {p.parent.name: p.read_bytes() for p in tmp_path.glob("*/runs/s-*/outcome.json")}

        def both_nodes_train():
            trace = traced(tmp_path)
            return (
                len({entry["pid"] for entry in trace}) > 1 and ended() and trace[-1]["round"] == 1
            )

        with command(*tune, "--trials", 20, settings=settings, env=cluster.driver) as search:
            search.until(both_nodes_train)
            worker = psutil.Process(traced(tmp_path)[-1]["pid"])
            node = next(parent for parent in worker.parents() if parent.name() == "raylet")
            for process in [node, *node.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            before = ended()
            assert [trial["state"] for trial in search.result()["trials"]] == ["finished"] * 20
        assert before.items() <= ended().items()

        pair = ("train", "composition", "--recipe", "tiny", "--data", "digit-sets", "--json")
        with command(*pair, "--workers", 2, "--name", "pair", env=cluster.driver) as run:
            run.result()
    runs, _ = mlflow_runs(tracking)
    ours = [run for name, run in runs.items() if name == "s" or name.startswith("s-")]
    assert Counter(run.info.status for run in ours) == {"FINISHED": 22}
    assert "finds no CUDA" in runs["first"].data.tags["mlflow.note.content"]
    assert runs["pair"].data.tags["device"] == "cpu, cpu"
    # Of at most two nodes one was killed, so one of these took its place.
    assert len(set(runs["pair"].data.tags["node"].split(", "))) == 2


def test_a_head_with_cpus_is_checked_and_an_unmet_demand_ends(tmp_path, tracking):
    with growing(tmp_path, tracking, autoscaler=1, worker={"CPU": 1}, head_cpus=1) as cluster:
        for name in ("ZSLRAY_STORAGE", "MLFLOW_TRACKING_URI"):
            with command(*TRAIN, env=cluster.driver | {name: ""}) as run:
                assert (run.status(), f"Set {name}" in run.err) == (2, True)
        with command(*TRAIN, "--gpus", 1, env=cluster.driver | {"ZSLRAY_WAIT_SECONDS": "2"}) as run:
            assert (run.status(), "No node came in 2 seconds" in run.err) == (2, True)
        assert not list(tmp_path.glob("storage/runs/*"))

        # The head's seed goes on only once another has started, on a node that must first come.
        (hold := tmp_path / "hold1").touch()
        seeds = ("train", TOY, "--data", "digit-sets", "--seeds", 2, "--json")
        with command(*seeds, settings={"trace": tmp_path}, env=cluster.driver, cwd=ROOT) as run:
            run.until(lambda: len({entry["pid"] for entry in traced(tmp_path)}) == 2)
            hold.unlink()
            assert len(run.result()["runs"]) == 2


def test_a_job_tunes_a_backbone_on_two_nodes_and_resumes_after_a_kill(
    tmp_path, tracking, monkeypatch
):
    shades = {f"shade{n}": (40 * n, 200 - 30 * n, 100) for n in range(1, 6)}
    images, base = colour_folders(tmp_path / "images", 6, shades), tiny_backbone(tmp_path / "base")
    table = pd.DataFrame(shades.values(), columns=list("rgb")).assign(name=list(shades))
    monkeypatch.setenv("ZSLRAY_STORAGE", str(tmp_path / "storage"))
    zslray.import_images(images, attributes=table, name="shades", unseen=["shade5"], backbone=base)
    zslray.push_data("shades")
    words = ["zslray", "finetune", "--data", "shades", "--images", "images", "--backbone", base]
    words += ["--name", "tuned", "--workers", "2", "--gpus", "0", "--recipe", "tiny"]
    words += ["--set", "epochs=60", "--set", "blocks=0", "--set", "checkpoint_seconds=0"]
    (tmp_path / "job.yaml").write_text(json.dumps({"command": words, "files": ["images"]}))
    rounds = tmp_path / "storage/runs/tuned/rounds"

    with growing(tmp_path, tracking, autoscaler=2, worker={"CPU": 1}) as cluster:
        submit = ("submit", tmp_path / "job.yaml", "--address", cluster.url)
        with command(*submit, env=cluster.env) as run:
            run.until((rounds / "000003.json").exists)
            first = (rounds / "000001.json").read_bytes()
            own = cluster.head.offspring()
            every = psutil.process_iter(["cmdline"])
            next(p for p in every if p in own and "RayTrainWorker" in str(p.info)).kill()
            assert not rounds.with_name("outcome.json").exists()
            assert run.status() == 0, run.out
    assert (rounds / "000001.json").read_bytes() == first
    runs, client = mlflow_runs(tracking)
    assert len(set(runs["tuned"].data.tags["node"].split(", "))) == 2
    assert len(set(steps(client, runs["tuned"], "loss/class"))) == 120
    assert [info.name for info in zslray.list_backbones()] == ["tuned"]
    (model,) = runs["tuned"].outputs.model_outputs
    assert client.get_logged_model(model.model_id).status == "READY"
    assert len(zslray.predict("tuned", images / "shade5")) == 6
