from gitteam.model.queue import Job, Queue
from gitteam.work.stopped import left_by_stop, stopped_entry


def test_the_commands_that_bring_stopped_jobs_back_keep_each_ones_land():
    queue = Queue()
    for name, land in (("one", True), ("two", False), ("three", True)):
        queue.jobs[name] = Job(name, "dev", "run", land=land, is_off=True, stopped_at=1)

    lines = left_by_stop({}, queue, list(queue.jobs))

    assert lines[1:3] == ["to go on: gitteam run one three --land", "to go on: gitteam run two"]
    assert stopped_entry({}, queue, queue.jobs["one"]).command == "gitteam run one three --land"
