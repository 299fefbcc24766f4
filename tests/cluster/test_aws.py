"""S3 and EMR under moto, on 127.0.0.1. AWS itself is never contacted."""

import re
import uuid
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.storage import Storages
from tests.cluster.helpers import assert_same_result
from tests.helpers import ROOT, SAMPLES, blobs, clusters_in, write_points

pytestmark = pytest.mark.cluster
CANOPY = "canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 --split-size 40000"
POINTS = blobs(8, 250, 3, box=6)


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture(scope="module")
def nodes():
    from tests.cluster.emr_mock import Nodes

    return Nodes()


@pytest.fixture
def bucket(endpoint, monkeypatch):
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    name = f"test-{uuid.uuid4().hex}"
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def emr(bucket, endpoint, nodes, monkeypatch):
    """Records the calls to EMR, and runs steps when the driver asks how they are doing."""
    from botocore.client import BaseClient

    class Emr:
        flags = (
            f"-r emr -- --cloud-tmp-dir {bucket}/tmp/ --check-cluster-every 0.1 "
            f"--emr-endpoint {endpoint} --iam-endpoint {endpoint} --s3-endpoint {endpoint}"
        )

        def __init__(self):
            self.regions = set()
            self.calls, self.on_poll = (
                [],
                lambda: nodes.run_waiting_steps(self.requests("RunJobFlow")[-1]),
            )

        def requests(self, operation):
            return [parameters for name, parameters in self.calls if name == operation]

    recorder, call = Emr(), BaseClient._make_api_call

    def recording(client, operation, parameters):
        assert client.meta.endpoint_url == endpoint
        recorder.calls.append((operation, parameters))
        if operation == "RunJobFlow":
            recorder.regions.add(client.meta.region_name)
        if operation == "DescribeStep":
            recorder.on_poll()
        return call(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", recording)
    yield recorder
    assert {cluster.state for cluster in nodes.clusters()} == {"TERMINATED"}


def keys(folder):
    return [entry.path.removeprefix(folder + "/") for entry in Storages().s3.files(folder) or ()]


def downloaded(folder):
    for key in keys(folder):
        Path("copy", key).parent.mkdir(parents=True, exist_ok=True)
        Path("copy", key).write_bytes(Storages().s3.read(f"{folder}/{key}"))
    return "copy"


def test_one_cluster_runs_every_job_and_ends(cli, tmp_path, bucket, emr):
    Storages().s3.upload([write_points(tmp_path / "points", POINTS)], f"{bucket}/in")
    cli(CANOPY, "-cl -r inline -i points -o expected")
    paths = (
        f"-i {bucket}/in -o {bucket}/out -Dmy.setting=on --queue default --conf-path "
        f"{ROOT / 'mrjob.conf'}"
    )
    outcome = cli(CANOPY, "-cl", paths, emr.flags)
    assert_same_result(downloaded(f"{bucket}/out"), "expected")
    assert all(key.startswith(("in/", "out/cluster")) for key in keys(bucket))

    [request] = emr.requests("RunJobFlow")
    assert (request["ReleaseLabel"], request["ServiceRole"]) == ("emr-7.13.0", "EMR_DefaultRole")
    assert request["AutoTerminationPolicy"] == {"IdleTimeout": 900}
    assert request["Instances"]["KeepJobFlowAliveWhenNoSteps"]
    assert {"Key": "for-use-with-amazon-emr-managed-policies", "Value": "true"} in request["Tags"]
    steps = [call["Steps"][0]["HadoopJarStep"]["Args"] for call in emr.requests("AddJobFlowSteps")]
    assert [("-reducer" in step) for step in steps] == [True, False]
    assert all({"my.setting=on", "mapreduce.job.queuename=default"} <= set(step) for step in steps)
    assert len(emr.requests("TerminateJobFlows")) == 1
    assert re.search(r"Step s-\w+ on the cluster j-\w+", outcome.err)


def test_with_no_config_tasks_read_binary_input_and_name_a_bad_record(cli, tmp_path, bucket, emr):
    np.save(tmp_path / "points.npy", np.vstack([POINTS[:6], [[1, np.nan, 2]]]))
    Storages().s3.upload([tmp_path / "points.npy"], bucket)
    failure = cli(CANOPY, f"-i {bucket}/points.npy -o {bucket}/out", emr.flags, fails=True).err
    assert f"{bucket}/points.npy, row 7: a value is missing or NaN" in failure
    assert keys(bucket) == ["points.npy"]
    assert len(emr.requests("AddJobFlowSteps")) == 1
    assert emr.requests("RunJobFlow")[0]["AutoTerminationPolicy"] == {"IdleTimeout": 900}


def test_ctrl_c_ends_the_cluster(cli, bucket, emr):
    def interrupt():
        raise KeyboardInterrupt

    emr.on_poll = interrupt
    outcome = cli(CANOPY, f"-o {bucket}/out -i", SAMPLES / "example.jsonl", emr.flags, fails=True)
    assert outcome.status == 130
    assert keys(bucket) == []


def test_this_machine_reads_and_replaces_results_on_s3(cli, tmp_path, bucket, monkeypatch):
    s3 = Storages().s3
    s3.upload([write_points(tmp_path / "points", POINTS)], f"{bucket}/in")
    s3.write(f"{bucket}/out/notes", b"mine")
    cli(CANOPY, f"-cl -i {bucket}/in/p* -o {bucket}/out")
    assert "pass -ow" in cli(CANOPY, f"-i {bucket}/in -o {bucket}/out", fails=True).err

    def cut_short(*_):
        raise OSError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(type(s3), "promote", cut_short)
        cli(f"canopy -t1 1e4 -t2 1e4 -ow -i {bucket}/in -o {bucket}/out", fails=True)
    cli(f"kmeans -x 1 -c {bucket}/out/clusters-0-final -i {bucket}/in -o refined")
    assert [cluster["n"] for cluster in clusters_in("refined")] == [len(POINTS)]
    assert keys(f"{bucket}/out") == [
        "clusters-0-final/_SUCCESS",
        "clusters-0-final/_manifest.json",
        "clusters-0-final/part-00000",
        "notes",
    ]


def test_the_region_and_role_are_the_users_and_the_end_of_a_cluster_is_explained(
    cli, bucket, emr, nodes, monkeypatch
):
    import boto3

    def end_cluster():
        for cluster in nodes.clusters():
            cluster.terminate()
            cluster.last_state_change_reason = "The subnet has no free addresses"
            for step in cluster.steps:
                step.state = "CANCELLED"

    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    boto3.client("iam").create_role(RoleName="EMR_DefaultRole_V2", AssumeRolePolicyDocument="{}")
    emr.on_poll = end_cluster
    failure = cli(
        CANOPY, f"-o {bucket}/out -i", SAMPLES / "example.jsonl", emr.flags, fails=True
    ).err
    boto3.client("iam").delete_role(RoleName="EMR_DefaultRole_V2")
    assert re.search(r"the cluster j-\w+ has ended: The subnet has no free addresses", failure)
    assert (emr.regions, emr.requests("RunJobFlow")[0]["ServiceRole"]) == (
        {"eu-west-1"},
        "EMR_DefaultRole_V2",
    )


def test_on_the_users_own_cluster_ctrl_c_also_kills_the_job(
    cli, tmp_path, bucket, emr, monkeypatch
):
    import boto3
    from moto.emr.responses import ElasticMapReduceResponse

    def interrupt():
        raise KeyboardInterrupt

    client, emr.on_poll = boto3.client("emr"), interrupt
    # moto lacks this call.
    monkeypatch.setattr(ElasticMapReduceResponse, "cancel_steps", lambda _: "{}", raising=False)
    instances = {
        "InstanceCount": 1,
        "MasterInstanceType": "m5.xlarge",
        "KeepJobFlowAliveWhenNoSteps": True,
    }
    own = client.run_job_flow(
        Name="own",
        Applications=[{"Name": "Hadoop"}],
        ReleaseLabel="emr-7.13.0",
        Instances=instances,
        JobFlowRole="a",
        ServiceRole="b",
    )["JobFlowId"]
    (tmp_path / "env.tar.gz").write_bytes(b"unused")
    ours = "--python-bin /opt/mr_canopy/bin/python"  # as an older mrjob.conf has it
    flags = f"--env-archive env.tar.gz {emr.flags} --cluster-id {own} {ours}"
    assert (
        cli(CANOPY, f"-o {bucket}/out -i", SAMPLES / "example.jsonl", flags, fails=True).status
        == 130
    )
    job, kill = (
        " ".join(call["Steps"][0]["HadoopJarStep"]["Args"])
        for call in emr.requests("AddJobFlowSteps")
    )
    assert "-mapper python3.11 launcher.py" in job
    assert re.search("mapreduce.job.tags=(\\S+)", job)[1] in kill
    assert (len(emr.requests("CancelSteps")), emr.requests("TerminateJobFlows")) == (1, [])
    client.terminate_job_flows(JobFlowIds=[own])
