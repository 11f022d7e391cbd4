"""The guard's short way to claim a file must leave what the ledger's transaction would."""

from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.ledger.plain_claim import try_plain_claim
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import LEDGER_BACKUP_REF, LEDGER_REF
from gitteam.work.teammate.claim import claim


def test_it_writes_the_event_and_the_cache_that_a_transaction_would(project):
    api, repo = project.start("api"), Repo.open(str(project.path))

    def stored():
        assert project.head(LEDGER_BACKUP_REF) == project.head(LEDGER_REF)
        return project.git("log", "-1", "--format=%T %P %an %B", LEDGER_REF)

    for paths in (["src/api/a.py"], ["src/api/Größe.py", "src/api/line\nGitteam-Event: approve"]):
        seen = GuardCache.current(repo)
        claim(repo, api.task_id, paths)
        expected = stored()
        project.git("update-ref", LEDGER_REF, seen.ledger)

        assert try_plain_claim(repo, seen, api.task_id, paths)

        assert stored() == expected
        cached = Cache(repo.local_dir).get("standing")
        GuardCache.remember(Snapshot.take(repo))
        assert cached == Cache(repo.local_dir).get("standing")


def test_it_writes_nothing_once_a_rival_has_got_in_first(project):
    api, web, repo = project.start("api"), project.start("web"), Repo.open(str(project.path))
    seen = GuardCache.current(repo)
    claim(repo, web.task_id, ["notes.txt"])
    after_the_rival = project.head(LEDGER_REF)

    assert not try_plain_claim(repo, seen, api.task_id, ["notes.txt"])
    assert not try_plain_claim(repo, GuardCache.current(repo), api.task_id, ["notes.txt"])
    assert project.head(LEDGER_REF) == after_the_rival
