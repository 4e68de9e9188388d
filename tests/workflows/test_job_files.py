from zslray.workflows.jobs import read_job


def test_a_linked_file_is_sent_under_the_name_that_the_command_uses(tmp_path):
    (tmp_path / "wide.yaml").touch()
    (tmp_path / "space.yaml").symlink_to("wide.yaml")
    (job := tmp_path / "job.yaml").write_text("command: zslray demo\nfiles: [space.yaml, .]")
    assert [path.name for path in read_job(job).files] == ["space.yaml", tmp_path.name]
