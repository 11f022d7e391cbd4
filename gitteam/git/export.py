"""A throwaway repository that holds one commit. It borrows our objects, and shares no ref with us."""

import os
import shutil
from collections.abc import Sequence

from gitteam.git.layout import write_file
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, Git, nul_joined


def export(repo: Repo, commit: str, folder: str, replaced: Sequence[tuple[str, str, str]] = ()) -> None:
    """`replaced` holds the mode, object and path of files to check out otherwise; mode 000000 leaves one out."""
    copy = Git(folder)
    copy("init", "--quiet", "--template=", f"--object-format={repo.config.get('extensions.objectformat', 'sha1')}")
    write_file(f"{folder}/.git/objects/info/alternates", os.fsencode(f"{repo.common_dir}/objects\n"))
    if os.path.exists(f"{repo.common_dir}/shallow"):
        shutil.copy(f"{repo.common_dir}/shallow", f"{folder}/.git/shallow")
    copy(*NO_HOOKS, "update-ref", "--no-deref", "HEAD", commit)
    # Our own repository writes the files: only it has the filters, and a partial clone's remote.
    ours = Git(folder, {"GIT_DIR": repo.common_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": f"{folder}/.git/index"})
    off = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "index.sparse")
    plain = (*NO_HOOKS, *(word for key in off for word in ("-c", f"{key}=false")))
    ours(*plain, "read-tree", commit)
    if replaced:
        entries = nul_joined([f"{mode} {oid}\t{path}" for mode, oid, path in replaced])
        ours(*plain, "update-index", "-z", "--index-info", stdin=entries)
    ours(*plain, "checkout-index", "--all", "--index")
