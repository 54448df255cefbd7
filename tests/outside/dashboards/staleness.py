"""Whether agents are being told stale things, and why."""

from grafana_foundation_sdk.builders.common import ScaleDistributionConfig
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import ScaleDistribution

from .panels import JOB, Panel, board, firing, graph, number, replicas_up, variable
from .promql import increase, median_and_tail, rate, share

SOURCE = f'{JOB}, source=~"$source"'
TYPE = f'{JOB}, type=~"$type"'
BOTH = f'{SOURCE}, type=~"$type"'

VERDICTS = {"fresh": "green", "stale": "red", "unverified": "orange", "gone": "purple", "unsourced": "blue"}
OUTCOMES = {"(ok|agreed)": "green", "(error|missed)": "red", "timeout": "orange", "void": "gray"}

# The worst replica, since an agent may be answered by any.
LAG = f"max by (source, type) (driftline_frontier_lag_seconds{{{BOTH}}})"
HAS_HEARTBEAT = f"on (source) driftline_frontier_expected{{{SOURCE}}} == 1"
# Stands for +Inf, which a value mapping cannot name.
NO_FRONTIER = 10**9

NOT_FRESH = f'driftline_answers_total{{{TYPE}, freshness=~"stale|unverified"}}'
ANSWERS = f"driftline_answers_total{{{TYPE}}}"
MISSES = f'driftline_audits_total{{{SOURCE}, outcome="missed"}}'


def indexed(series: str, by: str = "") -> str:
    """Every replica of a job reports the one index that they share."""
    return f"sum by ({by}) (max by (job, task) ({series}))"


DIRTY = indexed(f"driftline_dirty_memories{{{JOB}}}")
OLDEST_DIRTY = f"max(driftline_dirty_memories_oldest_seconds{{{JOB}}})"
# Where DriftlineDirtyMemoriesOld fires.
WEEK = 7 * 24 * 3600


def by_verdict(series: str) -> dict[str, str]:
    return {"{{freshness}}": f"{rate(series, 'freshness')} / on () group_left () ({rate(series)} > 0)"}


def worst_lag() -> Panel:
    panel = number(
        "Worst frontier lag",
        "How far the slowest feed is behind its source, among sources with a heartbeat table. Past a field's budget, "
        "the feed no longer keeps it fresh. The colours change at the default transient and fast budgets.",
        {"lag": f"clamp_max(max({LAG} and {HAS_HEARTBEAT}), {NO_FRONTIER})"},
        "s",
        steps={5: "orange", 60: "red"},
        empty="No heartbeat table",
    )
    missing = model.ValueMap(options={str(NO_FRONTIER): model.ValueMappingResult(text="No frontier", color="red")})
    return panel.mappings([missing, *panel.build().field_config.defaults.mappings])


def headlines() -> list[Panel]:
    return [
        number(
            "Answers not fresh",
            "The share of lookups in the last 5 minutes with a stale or unverified field. Agents were told so.",
            {"not fresh": share(rate(NOT_FRESH, window="5m"), rate(ANSWERS, window="5m"))},
            "percentunit",
            steps={0.01: "orange", 0.1: "red"},
            empty="No lookups",
        ),
        number(
            "False fresh found",
            "Audits in the last hour that found a change with no event. Agents may have been told a wrong value with "
            "no warning.",
            {"misses": f"round({increase(MISSES, '1h')})"},
            "none",
            steps={1: "red"},
            empty="No reader",
        ),
        worst_lag(),
        number(
            "Doubts",
            "Times in the last 15 minutes that a type's feed may have missed something. A first start has some.",
            {"doubts": f"round({increase(f'driftline_doubts_total{{{BOTH}}}', '15m')})"},
            "none",
            steps={1: "orange"},
            empty="No feed",
        ),
        number(
            "Sources not readable",
            "Sources whose breaker is open on any replica, or whose reads mostly fail. They cannot be refreshed.",
            {
                "sources": f"sum(max by (source) (driftline_source_breaker_open{{{SOURCE}}} or "
                f'sum by (source) (rate(driftline_source_reads_total{{{SOURCE}, outcome="error"}}[5m])) > bool '
                f"sum by (source) (rate(driftline_source_reads_total{{{SOURCE}}}[5m])) / 2))"
            },
            "none",
            steps={1: "red"},
            empty="No reader",
        ),
        number(
            "Dirty memories",
            "Active memories that a change has touched, read or not: an upper bound on the stale ones. They are served "
            "flagged, and some are normal: sources change.",
            {"dirty": DIRTY},
            "short",
            base="blue",
        ),
    ]


def answers() -> list[list[Panel]]:
    return [
        [
            graph(
                "Answers by verdict",
                "The share of lookups by their worst field. Stale is known to have changed, unverified is not known "
                "to be current, and gone is known not to exist.",
                by_verdict(ANSWERS),
                "percentunit",
                colours=VERDICTS,
                stacked=True,
                empty="No lookups",
            ).max(1),
            graph(
                "Answers not fresh, by type",
                "The share of each type's lookups that were stale or unverified.",
                {"{{type}}": share(rate(NOT_FRESH, "type"), rate(ANSWERS, "type"))},
                "percentunit",
                empty="No lookups",
            ).axis_soft_max(0.01),
            graph(
                "Age of evidence served",
                "How old as_of was in fresh and gone answers. It follows the frontier's lag while the feed works, and "
                "climbs towards the budget when it does not.",
                median_and_tail("driftline_evidence_age_seconds", TYPE, "type"),
                "s",
                empty="No fresh answers",
            ),
        ]
    ]


def feed() -> list[list[Panel]]:
    def recent(metric: str, labels: str = SOURCE, by: str = "source") -> str:
        return f"round({increase(f'{metric}{{{labels}}}', '5m', by)}) > 0"

    return [
        [
            graph(
                "Frontier lag by source and type",
                "The age of the frontier on the worst replica. A steady climb is a stopped feed, unless the source has "
                "no heartbeat table and is merely quiet. Types with no frontier have no line here.",
                {
                    "{{source}} {{type}}": f"{LAG} < +Inf and {HAS_HEARTBEAT}",
                    "{{source}} {{type}} (no heartbeat)": f"{LAG} < +Inf unless {HAS_HEARTBEAT}",
                },
                "s",
                limit=60,
                empty="No frontier",
            )
            .min(0.1)
            .scale_distribution(ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)),
            graph(
                "Time from commit to mark",
                "From a change's commit in the source until Driftline has recorded it. A stopped feed shows nothing "
                "here until it resumes.",
                median_and_tail("driftline_commit_to_mark_seconds", SOURCE, "source"),
                "s",
                empty="No changes",
            ),
        ],
        [
            graph(
                "Types with no frontier",
                "Types that have a heartbeat table but no frontier. That is normal until a first snapshot ends.",
                {"{{source}} {{type}}": f"count by (source, type) ({LAG} == +Inf and {HAS_HEARTBEAT})"},
                "none",
                stacked=True,
                empty="None",
            ).decimals(0),
            graph(
                "Doubts by cause",
                "Epochs raised in the 5 minutes before. Earlier evidence is no longer extended by the feed.",
                {"{{source}} {{type}} {{cause}}": recent("driftline_doubts_total", BOTH, "source, type, cause")},
                "none",
                stacked=True,
                empty="None",
            ).decimals(0),
            graph(
                "Bad records",
                "Records in the 5 minutes before that could not be decoded, came from behind the frontier, or were "
                "dated in the future.",
                {
                    "{{source}} dead letters": recent("driftline_dead_letters_total"),
                    "{{source}} late": recent("driftline_late_events_total"),
                    "{{source}} future": recent("driftline_future_events_total"),
                },
                "none",
                stacked=True,
                empty="None",
            ).decimals(0),
        ],
        [
            graph(
                "Types that lose changes",
                "1 while a setting is known to lose a type's changes. The feed then extends none of its values.",
                {"{{source}} {{type}}": f"max by (source, type) (driftline_feed_loses_changes{{{BOTH}}})"},
                "none",
                stacked=True,
                empty="No feed",
            ).decimals(0),
            graph(
                "Findings about the set-up",
                "What the last check of each source's catalog and connector found, or could not look at. The status "
                "has each cause and its remedy.",
                {"{{source}} {{severity}}": f"max by (source, severity) (driftline_setup_findings{{{SOURCE}}})"},
                "none",
                stacked=True,
                empty="No feed",
            ).decimals(0),
        ],
    ]


def reads() -> list[list[Panel]]:
    refreshes = f"driftline_refresh_seconds_count{{{SOURCE}}}"
    failures = f'driftline_refresh_seconds_count{{{SOURCE}, outcome="error"}}'
    refusals = rate(f"driftline_source_refusals_total{{{SOURCE}}}", "source, reason")
    return [
        [
            graph(
                "Refresh latency",
                "How long a successful refresh took, with its wait for the reader's limits, and the source's own time.",
                {
                    **median_and_tail("driftline_refresh_seconds", f'{SOURCE}, outcome="ok"', "source"),
                    **{
                        f"{legend} in the source": query
                        for legend, query in median_and_tail("driftline_source_read_seconds", SOURCE, "source").items()
                    },
                },
                "s",
                empty="No refreshes",
            ),
            graph(
                "Refresh errors",
                "The share of refreshes that failed or were held back. Their answers were flagged.",
                {"{{source}}": share(rate(failures, "source"), rate(refreshes, "source"))},
                "percentunit",
                empty="No refreshes",
            ).axis_soft_max(0.01),
        ],
        [
            graph(
                "Load on the source",
                "Reads that all replicas sent, audits included, by outcome.",
                {"{{source}} {{outcome}}": rate(f"driftline_source_reads_total{{{SOURCE}}}", "source, outcome")},
                "reqps",
                colours={"error": "red", "timeout": "orange"},
                stacked=True,
            ),
            graph(
                "Rows read",
                "Rows that those reads returned. One read can serve many entities.",
                {"{{source}}": rate(f"driftline_source_rows_total{{{SOURCE}}}", "source")},
                "rowsps",
            ),
            graph(
                "Reads held back",
                "Reads kept from the source by its breaker, max_concurrency (overloaded) or max_rate (rate_limited).",
                {"{{source}} {{reason}}": f"{refusals} > 0"},
                "reqps",
                colours={"breaker_open": "red"},
                stacked=True,
                empty="None",
            ),
        ],
    ]


def audits() -> list[list[Panel]]:
    decided = f'driftline_audits_total{{{SOURCE}, outcome=~"agreed|missed"}}'
    return [
        [
            graph(
                "Audited false-fresh rate",
                "Misses over decided audits in the hour before, on all replicas. It should be zero. Audits favour "
                "popular entities, and cover only types with reader values.",
                {"{{source}}": share(increase(MISSES, "1h", "source"), increase(decided, "1h", "source"))},
                "percentunit",
                empty="No decided audits",
            ).axis_soft_max(0.01),
            graph(
                "Audits by outcome",
                "How much the rate beside this rests on. Void audits could not decide.",
                {"{{outcome}}": rate(f"driftline_audits_total{{{SOURCE}}}", "outcome")},
                "ops",
                colours=OUTCOMES,
                stacked=True,
            ),
        ]
    ]


def memories() -> list[list[Panel]]:
    return [
        [
            graph(
                "Backlog of dirty memories",
                "A memory stays in the backlog until it proves sound, or is confirmed, corrected, retracted or "
                "retired. A steady climb means that nothing is reviewing them.",
                {"dirty": DIRTY},
                "short",
                colours={"dirty": "red"},
            ).decimals(0),
            graph(
                "Age of the oldest dirty memory",
                "How long the memory that has waited longest has been dirty. The line is at a week.",
                {"oldest": OLDEST_DIRTY},
                "s",
                limit=WEEK,
            ),
        ],
        [
            graph(
                "Memories queued for the indexer",
                "Those that wait to be judged for the backlog, or to be grounded, counted up to 100,000. Until judge "
                "drains, the backlog is incomplete. Ground fills after an upgrade, and while a source is down.",
                {"{{task}}": indexed(f"driftline_queued_memories{{{JOB}}}", "task")},
                "short",
            ).decimals(0),
            graph(
                "Served memories by verdict",
                "The share of the memories that lookups included.",
                by_verdict(f"driftline_memories_served_total{{{TYPE}}}"),
                "percentunit",
                colours=VERDICTS,
                stacked=True,
                empty="No memories served",
            ).max(1),
        ],
    ]


def build() -> model.Dashboard:
    return board(
        "driftline-staleness",
        "Driftline: staleness",
        "Whether agents are being told stale things, and why.",
        [
            variable("source", f"driftline_frontier_expected{{{JOB}}}"),
            variable("type", f"driftline_answers_total{{{JOB}}}"),
        ],
        {
            "Are agents being told stale things?": [headlines(), [firing(), replicas_up()], *answers()],
            "Is the feed keeping up?": feed(),
            "Can the source be read?": reads(),
            "Is fresh really fresh?": audits(),
            "Memories": memories(),
        },
    )
