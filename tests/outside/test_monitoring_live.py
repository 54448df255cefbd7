"""A real Prometheus watches Driftline through a healthy spell and then faults, and is asked what Grafana would ask."""

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pytest

import dashboards
from dashboards.staleness import NO_FRONTIER
from drill import CUSTOMER, OTHER, TICKET, USER, Drill, demo, drill
from prometheus import RULES, Prometheus, prometheus
from service import eventually
from test_monitoring import BOARDS, METRIC, RUNBOOK, alerts, board, documented_metrics, panels

# Seconds between rounds of load.
PACE = 0.2


@dataclass
class Run:
    prometheus: Prometheus
    pages: list[str]
    routes: set[str]
    began: float
    healthy: float
    ended: float

    def shown(self, title: str, at: float) -> dict[str, float]:
        """A panel's values by legend, for the two replicas."""
        panel = next(panel for name in BOARDS for panel in panels(name) if panel["title"] == title)
        return {
            legend(target["legendFormat"], series["metric"]): float(series["value"][1])
            for target in panel["targets"]
            for series in self.prometheus.query(expand(target["expr"], job="pair"), at)
        }

    def raised(self, at: float, state: str) -> set[tuple[str, str]]:
        found = self.prometheus.query(f'ALERTS{{job="pair", alertstate="{state}"}}', at)
        return {(series["metric"]["alertname"], series["metric"].get("source", "")) for series in found}


def expand(expression: str, job: str = ".+") -> str:
    """Fills in variables as Grafana does."""
    return re.sub(r"\$\w+", ".+", expression.replace("$__rate_interval", "1m").replace("$job", job))


def legend(form: str, labels: dict[str, str]) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda name: labels[name[1]], form)


def play(scene: Drill, watcher: Prometheus) -> float:
    """Returns the time just before the first fault."""

    def until(condition: str, *steps: Callable[[], Any]) -> None:
        def attempt() -> list[Any]:
            for step in steps:
                step()
            time.sleep(PACE)
            return watcher.query(condition)

        eventually(condition, attempt)

    def grows(series: str, *steps: Callable[[], Any]) -> None:
        until(f"increase({series}[5m]) > 0", *steps)

    load = (scene.beat, scene.look)
    until('count(up{job="pair"} == 1) == 2', *load)
    for customer in (CUSTOMER, OTHER):
        scene.remember(customer)
    scene.event("shop", "orders", {"id": 1})
    grows('driftline_commit_to_mark_seconds_count{job="pair", source="crm"}', *load, lambda: scene.change(OTHER))
    grows("driftline_webhook_events_total", *load, scene.webhook)
    scene.event("shop", "orders", {"id": 2})
    search = {"query": "seats", "user_id": USER}
    grows("driftline_embedding_requests_total", *load, lambda: scene.replicas[0].post("/v1/memories/search", search))
    grows('driftline_audits_total{job="pair", outcome="agreed"}', *load)
    until('count(driftline_dirty_memories{job="pair"} == 1) == 2', *load)
    until('driftline_sampled_memories{job="pair", freshness="stale"} > 0', *load)
    healthy = time.time()

    # First, since after a doubt nothing is served on the feed's word for a while, and so nothing is audited.
    grows('driftline_audits_total{job="pair", outcome="missed"}', *load, lambda: scene.change_silently(CUSTOMER))
    # A connector that delivers a few old heartbeats, and stops.
    for age in (620, 610, 600):
        scene.beat("erp", age)
    scene.push("crm", "customers", "not an event")
    scene.event("crm", "customers", {"id": OTHER + 1}, age=60)
    scene.event("shop", "orders", {"id": 3}, age=-3600)
    scene.webhook(secret="wrong")

    # From here on, the CRM's feed is stopped.
    scene.break_desk()
    grows('driftline_source_refusals_total{reason="breaker_open"}', scene.look)
    with scene.crowded() as replica:
        failures = 'driftline_http_request_seconds_count{status="503"}'
        until(f"increase({failures}[1h]) > 20", lambda: [replica.http.get("/v1/status") for _ in range(5)])
    until('min(driftline_frontier_lag_seconds{job="pair", source="crm"}) > 8 and on () ALERTS{alertname=~".*FastBurn"}')
    until('ALERTS{alertname="DriftlineFrontierStalled"}')
    eventually("the replica to recover", lambda: replica.http.get("/v1/status").is_success)
    return healthy


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Run]:
    folder = tmp_path_factory.mktemp("monitoring")
    with drill(folder) as scene, demo(folder) as kafka:
        jobs = {"pair": [replica.url for replica in scene.replicas], "kafka": [kafka]}
        with prometheus(folder / "prometheus", jobs) as watcher:
            began = time.time()
            healthy = play(scene, watcher)
            pages = [replica.http.get("/metrics").text for replica in scene.replicas]
            pages.append(watcher.http.get(f"{kafka}/metrics").text)
            routes = set(scene.replicas[0].get("/openapi.json")["paths"])
            yield Run(watcher, pages, routes, began, healthy, time.time())


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_returns_finite_data_with_a_legend(run: Run, name: str) -> None:
    for panel in panels(name):
        for target in panel["targets"]:
            where = f"{panel['title']}: {target['legendFormat']}"
            found = run.prometheus.history(expand(target["expr"]), run.began, run.ended)
            assert found, where
            assert all(math.isfinite(float(value)) for series in found for _, value in series["values"]), where
            assert len({legend(target["legendFormat"], series["metric"]) for series in found}) == len(found), where


@pytest.mark.parametrize("name", BOARDS)
def test_every_variable_has_values(run: Run, name: str) -> None:
    for variable in board(name)["templating"]["list"][1:]:
        [(series, label)] = re.findall(r"label_values\((.+), (\w+)\)", expand(variable["query"]))
        assert len(run.prometheus.get(f"label/{label}/values", {"match[]": series})) >= 2, label


def test_the_panels_show_each_fault_and_where_it_is(run: Run) -> None:
    def before_and_after(title: str) -> tuple[dict[str, float], dict[str, float]]:
        return run.shown(title, run.healthy), run.shown(title, run.ended)

    for title in ("False fresh found", "Sources not readable", "Failing"):
        [before], [after] = (values.values() for values in before_and_after(title))
        assert before == 0 < after, title
    for title, source in (("Audited false-fresh rate", "crm"), ("Refresh errors", "desk")):
        before, after = before_and_after(title)
        assert before[source] == 0 < after[source] <= 1, title

    before, after = before_and_after("Frontier lag by source and type")
    assert set(before) == {"crm customer", "shop order (no heartbeat)"}
    assert after["erp invoice"] > 600
    assert after["crm customer"] > 8
    assert before_and_after("Types with no frontier") == ({"erp invoice": 1}, {})
    assert before_and_after("Worst frontier lag") == (
        {"lag": NO_FRONTIER},
        {"lag": after["erp invoice"]},
    )

    before, after = before_and_after("Bad records")
    assert (set(before), set(after)) == (set(), {"crm dead letters", "crm late", "shop future"})
    assert set(run.shown("Doubts by cause", run.ended)) >= {"crm customer undecodable"}
    assert set(run.shown("Requests shed", run.ended)) == {"concurrent_requests"}
    assert run.shown("Answers not fresh, by type", run.ended)["ticket"] > 0
    assert run.shown("Dirty memories", run.healthy) == {"dirty": 1}
    assert run.shown("Backlog of dirty memories", run.ended) == {"dirty": 2}
    before, after = before_and_after("Age of the oldest dirty memory")
    assert 0 < before["oldest"] < after["oldest"] < run.ended - run.began
    assert run.shown("Memories queued for the indexer", run.ended) == {"judge": 0, "ground": 0}
    assert run.shown("Replicas up", run.healthy) == {"up": 2}
    for title in ("Answers by verdict", "Served memories by verdict"):
        assert sum(run.shown(title, run.ended).values()) == pytest.approx(1), title


def test_a_first_start_a_quiet_source_and_a_webhook_source_raise_nothing(run: Run) -> None:
    assert not run.prometheus.history('ALERTS{job="pair", alertstate="firing"}', run.began, run.healthy)
    # This feed really has not begun, and has half an hour to do so.
    assert run.raised(run.healthy, "pending") == {("DriftlineFrontierMissing", "erp")}


def test_each_fault_raises_its_alert(run: Run) -> None:
    assert run.raised(run.ended, "firing") >= {
        ("DriftlineFalseFresh", "crm"),
        ("DriftlineDoubtRaised", "crm"),
        ("DriftlineDeadLetters", "crm"),
        ("DriftlineLateEvents", "crm"),
        ("DriftlineFutureEvents", "shop"),
    }
    # These wait for minutes before they fire, which the scenarios in alerts/ cover.
    assert run.raised(run.ended, "pending") >= {
        ("DriftlineFrontierStalled", "erp"),
        ("DriftlineErrorBudgetFastBurn", ""),
    }
    # The demo's bad record came before the first scrape.
    assert run.prometheus.query('ALERTS{job="kafka", alertname="DriftlineDeadLetters", alertstate="firing"}')


def test_every_rule_evaluates_without_error(run: Run) -> None:
    rules = [rule for group in run.prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(alerts(), "ok")
    own = run.prometheus.http.get("/metrics").text
    assert set(re.findall(r"^prometheus_rule_evaluation_failures_total\{.*\} (.*)", own, re.MULTILINE)) == {"0"}
    assert "error expanding template" not in str(run.prometheus.get("alerts"))


def test_every_metric_that_the_files_name_exists(run: Run) -> None:
    files = [RULES, RUNBOOK, *(dashboards.FOLDER / name for name in BOARDS)]
    named = {name for path in files for name in re.findall(METRIC, path.read_text())}
    assert named <= set(run.prometheus.get("label/__name__/values"))


def test_the_table_of_metrics_matches_what_is_served(run: Run) -> None:
    text = "".join(run.pages)
    served = {}
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", text, re.MULTILINE):
        labels = re.findall(rf"^{name}(?:_count)?\{{(.*)\}} ", text, re.MULTILINE)
        served[name] = (kind, set(re.findall(r'(\w+)="', ",".join(labels))))
    assert served == documented_metrics()


def test_no_label_holds_an_entity_or_user_id(run: Run) -> None:
    for label, value in set(re.findall(r'(\w+)="(.*?)"[,}]', "".join(run.pages))):
        assert not any(str(name) in value for name in (CUSTOMER, OTHER, TICKET, USER)), label
        if label == "route":
            assert value in run.routes
        elif label not in ("le", "status", "version"):
            # Every id in this run, the demo's too, has a digit.
            assert re.fullmatch("[a-z_]+", value), label
