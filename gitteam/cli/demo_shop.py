"""The project of `gitteam demo --ui`, and what each of its scripted teammates does to it."""

from dataclasses import dataclass, field

FILES = {
    ".gitignore": "__pycache__/\n",
    ".gitteam/team.yaml": """\
version: 2
claims: merge
roles:
  - {name: api, owns_files: [/api/, /tests/], judge: reviewer, judge_rounds: 2, approve: true, budget: 6}
  - {name: web, owns_files: [/web/], budget: 4}
  - {name: docs, owns_files: [/docs/], budget: 2}
  - {name: reviewer, read_only: true}
shared: [/CHANGELOG.md]
gates:
  - {name: tests, run: python3 -m unittest discover -v -s tests}
""",
    "CHANGELOG.md": "# Changes\n\n## Next\n\n## 1.0\n\n- The shop is open.\n",
    "README.md": "# Shop\n\nA small shop, for the demo of gitteam.\n",
    "api/pricing.py": '''\
"""What an order costs. All amounts are in cents."""

from dataclasses import dataclass

TAX_PERCENT = 20


@dataclass(frozen=True)
class Line:
    product: str
    unit_price: int
    quantity: int


def line_total(line: Line) -> int:
    return line.unit_price * line.quantity


def order_total(lines: list[Line]) -> int:
    net = sum(line_total(line) for line in lines)
    return net + net * TAX_PERCENT // 100
''',
    "api/login.py": '''\
"""Sign customers in."""


def login(accounts, email, password):
    account = accounts.get(email)
    return account is not None and account.accepts(password)
''',
    "tests/test_pricing.py": """\
import unittest

from api.pricing import Line, order_total


class Pricing(unittest.TestCase):
    def test_tax_is_added(self):
        self.assertEqual(order_total([Line("mug", 500, 2)]), 1200)
""",
    "web/cart.js": """\
import { format } from "./money.js";

const SHIPPING = 490;

export function summary(cart) {
  const goods = cart.lines.reduce((sum, line) => sum + line.total, 0);
  const total = goods + SHIPPING;
  return { goods: format(goods), total: format(total) };
}
""",
    "web/money.js": "export const format = (cents) => `$${(cents / 100).toFixed(2)}`;\n",
    "web/cart.css": ".cart {\n  display: grid;\n  gap: 12px;\n}\n",
    "docs/orders.md": "# Orders\n\nAn order can be changed until it is packed.\n",
}

# A path, a text in it, and what takes that text's place. With no text to find, it is added at the end.
Edit = tuple[str, str, str]


@dataclass(frozen=True)
class Script:
    """Each launch makes the next of `rounds`. With a `question`, the first launch ends by asking it."""

    role: str
    task: str
    intent: str
    steps: list[str]
    reasons: dict[str, str]
    rounds: list[list[Edit]]
    summary: str
    cost: float
    after: list[str] = field(default_factory=list)
    question: str = ""
    doubt: tuple[str, str] | None = None
    # What it goes on doing for a few minutes, so that there is live output to watch.
    chatter: list[str] = field(default_factory=list)


_DISCOUNT = """\
    total = line.unit_price * line.quantity
    return total - total * discount_percent(line.quantity) // 100


def discount_percent(quantity: int) -> int:
    \"\"\"Return the best discount that this quantity earns.\"\"\"
    earned = [percent for least, percent in BULK_TIERS if quantity >= least]
    return max(earned, default=0)
"""
_DISCOUNT_TESTS = """
    def test_ten_of_a_kind_get_five_percent_off(self):
        self.assertEqual(order_total([Line("mug", 500, 10)]), 5700)

    def test_nine_get_nothing_off(self):
        self.assertEqual(order_total([Line("mug", 500, 9)]), 5400)
"""
_COUNTING = """\
    attempts[email] = attempts.get(email, 0) + 1
    if attempts[email] > 5:
        return False
    account ="""
_IN_A_WINDOW = """\
    recent = [at for at in attempts.get(email, []) if at > time.time() - 60]
    attempts[email] = [*recent, time.time()]
    if len(recent) >= MOST_ATTEMPTS:
"""
_TOTAL = "  const total = goods + SHIPPING;\n"

TASKS = {
    "bulk-discount": Script(
        "api",
        "Give 5% off from 10 of a product, and 12% off from 50. Done when the tests cover the first tier's edge.",
        "Discount bulk orders in two tiers",
        ["Add the tiers", "Apply them to each line", "Test the edge"],
        {"api/pricing.py": "the tiers, applied before tax", "tests/": "both sides of the edge", "CHANGELOG.md": "news"},
        [
            [
                ("api/pricing.py", "TAX_PERCENT = 20\n", "TAX_PERCENT = 20\nBULK_TIERS = [(10, 5), (50, 12)]\n"),
                ("api/pricing.py", "    return line.unit_price * line.quantity\n", _DISCOUNT),
                ("tests/test_pricing.py", "", _DISCOUNT_TESTS),
                ("CHANGELOG.md", "## Next\n", "## Next\n\n- Bulk orders get up to 12% off.\n"),
            ]
        ],
        "Each line gets the best tier that its quantity earns. Tax is charged on the discounted amount.",
        1.84,
        doubt=("Who gets the odd cent when a discount is rounded?", "The shop: 10 at $0.99 cost $9.41, not $9.40."),
    ),
    "login-limit": Script(
        "api",
        "Allow five sign-in attempts a minute for each address.",
        "Limit sign-in attempts",
        ["Count the attempts", "Refuse the sixth"],
        {"api/login.py": "the counter and the limit"},
        [
            [("api/login.py", '"""\n\n\n', '"""\n\nattempts = {}\n\n\n'), ("api/login.py", "    account =", _COUNTING)],
            [
                ("api/login.py", "> 5:", "> MOST_ATTEMPTS:"),
                ("api/login.py", "attempts = {}", "MOST_ATTEMPTS = 5\nattempts = {}"),
            ],
            [
                ("api/login.py", "MOST_ATTEMPTS = 5", "import time\n\nMOST_ATTEMPTS = 5"),
                (
                    "api/login.py",
                    "    attempts[email] = attempts.get(email, 0) + 1\n    if attempts[email] > MOST_ATTEMPTS:\n",
                    _IN_A_WINDOW,
                ),
            ],
        ],
        "An address is refused after five attempts.",
        0.92,
    ),
    "gift-wrap": Script(
        "web",
        "Let customers have an order gift-wrapped, for a fee.",
        "Offer gift wrapping in the cart",
        ["Add the fee to the total", "Style the option", "Settle the price"],
        {"web/": "the option and its fee"},
        [
            [
                (
                    "web/cart.js",
                    _TOTAL,
                    "  const wrapping = cart.isGift ? 300 : 0;\n  const total = goods + SHIPPING + wrapping;\n",
                ),
                ("web/cart.css", "", "\n.cart .gift {\n  font-style: italic;\n}\n"),
            ]
        ],
        "A gift order costs a little more, and the cart shows it.",
        0.61,
        question="Is the wrapping fee charged once for the order, or for each item?",
    ),
    "free-shipping": Script(
        "web",
        "Ship for free from $50.",
        "Waive shipping from $50",
        ["Waive the fee", "Check the totals", "Try it in a narrow window"],
        {"web/cart.js": "the threshold"},
        [
            [
                (
                    "web/cart.js",
                    _TOTAL,
                    "  const shipping = goods >= 5000 ? 0 : SHIPPING;\n  const total = goods + shipping;\n",
                )
            ]
        ],
        "From $50 of goods, shipping is free.",
        0.73,
        chatter=[
            "Reading web/money.js",
            "Checking a cart of $49.99",
            "Checking a cart of $50.00",
            "Reading web/cart.css",
        ],
    ),
    "returns-page": Script(
        "docs",
        "Say how an order is returned.",
        "Explain returns",
        ["Write the page"],
        {"docs/returns.md": "the new page"},
        [[("docs/returns.md", "", "# Returns\n\nSend it back within 30 days, and we refund it in full.\n")]],
        "One short page on returns.",
        0.27,
    ),
    "discount-docs": Script(
        "docs",
        "Explain the bulk discount to customers.",
        "Explain the bulk discount",
        ["Add a section"],
        {"docs/orders.md": "a section on discounts"},
        [[("docs/orders.md", "", "\n## Discounts\n\nFrom 10 of a product you save 5%, and from 50 you save 12%.\n")]],
        "The page on orders names both tiers.",
        0.22,
        after=["bulk-discount"],
    ),
}

# By a text in the change, the score and what the judge says of that line. The first that is found counts.
VERDICTS = [
    ("api/login.py", "recent = [", 8, ""),
    ("api/login.py", "> MOST_ATTEMPTS", 5, "The count never goes down, so five attempts lock a customer out for good."),
    ("api/login.py", "> 5", 4, "This is five attempts in all, not five a minute. Give the number a name, too."),
    ("api/pricing.py", "BULK_TIERS = ", 8, "Nothing tests the second tier. A case for 50 would be cheap."),
]
