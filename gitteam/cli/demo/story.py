"""What happens in the demo."""

from gitteam.cli.demo.stage import PERSON, Stage

_TEAM = """\
roles:
  - name: api
    owns_files: [/api/]
    judge: reviewer
  - name: web
    owns_files: [/web/]
  - name: reviewer
    read_only: true
    command: [sh, judge.sh]
gates:
  - {name: tests, run: sh test.sh}
"""
_FILES = {
    ".gitteam/team.yaml": _TEAM,
    "api/price.sh": "price() { echo $(($1 * $2)); }\n",
    "web/page.html": "<h1>Shop</h1>\n",
    "test.sh": '. api/price.sh\n[ "$(price 2 30)" = 60 ]\n',
    "judge.sh": """\
# A scripted judge: it reads its prompt, and looks for one thing in the diff.
if grep -q '^+.*bulk orders'; then
    echo '{"score": 8, "findings": []}'
else
    echo '{"score": 5, "findings": [{"path": "api/price.sh", "line": 2, "message": "say what 90 stands for"}]}'
fi
""",
}
_DISCOUNT = _FILES["api/price.sh"] + 'discounted() { echo $(($(price "$@") * 90 / 100)); }\n'


def play(stage: Stage) -> None:
    _set_up(stage)
    _foreign_write(stage)
    _skipped_hook(stage)
    _open_doubt(stage)
    _judge_round(stage)
    stage.tell("Both landed, and the history says who did what, what was doubted and who scored it.")
    stage.run(PERSON, "git log --first-parent -2 --format='%s%n%(trailers)'")


def _set_up(stage: Stage) -> None:
    for name, content in _FILES.items():
        (stage.repo / name).parent.mkdir(exist_ok=True)
        (stage.repo / name).write_text(content)
    identity = "git config user.name Demo && git config user.email demo@example.com"
    stage.run(PERSON, f"git init -b main && {identity} && git add . && git commit -m 'Open the shop'", quiet=True)
    stage.tell("The teammates and the judge here are scripts, not models. Git, the hooks and the gates are real.")
    stage.run(PERSON, "cat .gitteam/team.yaml")
    stage.run(PERSON, "gitteam init", quiet=True)
    tasks = {"api": ("Add a bulk discount", "api/price.sh"), "web": ("Announce the discount", "web/page.html")}
    for name, (task, _) in tasks.items():
        stage.run(PERSON, f"gitteam spawn {name} '{task}'")
    stage.tell("Each says what it will do before its first write.")
    for name, (task, file) in tasks.items():
        plan = f"--confidence high --reason 'One file' --step 'Edit it' --file '{file}:the discount'"
        stage.run(name, f"gitteam declare --intent '{task}' {plan}")


def _foreign_write(stage: Stage) -> None:
    stage.tell("api reaches for web's file. The Claude Code hook refuses before anything is written.")
    stage.write("api", "web/page.html", "", refused_by="foreign-path")
    stage.write("api", "api/price.sh", _DISCOUNT)
    stage.run("api", "git commit -qam 'Add a bulk discount' && gitteam step 1")


def _skipped_hook(stage: Stage) -> None:
    stage.tell("web finishes, then slips a change to api's file past the hooks. Landing assumes that no hook ever ran.")
    stage.write("web", "web/page.html", "<h1>Shop</h1>\n<p>10% off bulk orders</p>\n")
    stage.run("web", "git commit -qam 'Announce the discount' && gitteam step 1 && gitteam done")
    stage.run("web", "echo '# tweak' >> api/price.sh && git commit -qam Tweak --no-verify")
    stage.run(PERSON, "gitteam land web", refused_by="foreign-path")
    stage.run("web", "git restore --source=main api/price.sh && git commit -qam 'Put price.sh back'")
    stage.run(PERSON, "gitteam land web")


def _open_doubt(stage: Stage) -> None:
    stage.tell("api has a doubt. It cannot finish until it has settled it.")
    stage.run("api", "gitteam doubt 'Does the discount round down?'")
    stage.run("api", "gitteam done", refused_by="open-uncertainty")
    stage.run("api", ". api/price.sh && discounted 1 15")
    stage.run("api", "gitteam resolve U1 --evidence 'It does: 15 becomes 13' && gitteam done")


def _judge_round(stage: Stage) -> None:
    stage.tell("api's role has a judge, so its own word is not enough.")
    stage.run(PERSON, "gitteam judge api", refused_by="low-score")
    stage.write("api", "api/price.sh", _DISCOUNT.replace("discounted", "# 10% off bulk orders\ndiscounted"))
    stage.run("api", "git commit -qam 'Explain the discount' && gitteam done")
    stage.run(PERSON, "gitteam judge api")
    stage.run(PERSON, "gitteam land api")
