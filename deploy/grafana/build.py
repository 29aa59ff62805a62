"""Writes the dashboards. Change them here, and run `python deploy/grafana/build.py`."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]
JOB = 'job="mammoqc"'
CHOSEN = 'site=~"$site", device=~"$device"'
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
RANGE, DAY = ("$__range", "$__range_s"), ("1d", "86400")
LABELS = {
    "images": "site, device, view, status, outcome",
    "flags": "site, device, view, category",
    "unjudged": "site, device, status, reason_code",
    "grades": "site, device, grade",
    "checks": "site, device, check, result",
    "repeats": "site, device, reason",
    "advice": "site, device, action",
    "received": "route, kind",
    "refused": "route, cause",
    "deliveries": "destination, kind, outcome",
}
GOOD, BAD = "green", "red"


def series(name: str, *filters: str) -> str:
    return f"mammoqc_{name}{{{', '.join([JOB, *filters])}}}"


def gauge(name: str, by: str = "", *filters: str) -> str:
    """Every API process reports the whole installation, so it is `max` and never `sum`."""
    return f"max by ({by}) ({series(name, *filters)})"


def growth(total: str, created: str, labels: str, window: tuple[str, str]) -> str:
    """Exact, where increase() extrapolates and misses what a new series begins with."""
    span, seconds = window
    last = f"max by ({labels}) (last_over_time({total}[{span}]))"
    first = f"min by ({labels}) (min_over_time({total}[{span}]))"
    born = f"max by ({labels}) (last_over_time({created}[{span}])) > time() - {seconds}"
    return f"{last} - (0 * ({born}) or {first})"


def count(name: str, by: str = "", *filters: str, window: tuple[str, str] = RANGE) -> str:
    total, created = (series(f"{name}_{suffix}", *filters) for suffix in ("total", "created"))
    return f"sum by ({by}) ({growth(total, created, LABELS[name], window)})"


def scored(by: str = "", window: tuple[str, str] = RANGE) -> str:
    return count("images", by, CHOSEN, 'status="scored"', window=window)


def flag_rate(by: str = "", window: tuple[str, str] = RANGE) -> str:
    flags = count("flags", by, CHOSEN, window=window)
    within = ", ".join(label for label in by.split(", ") if label != "category")
    return f"{flags} / on ({within}) group_left () ({scored(within, window)} > 0)"


def share_of(name: str, which: str, by: str = "", window: tuple[str, str] = RANGE) -> str:
    """The share of a counter that one filter selects. It is 0 where that has no series yet."""
    part, whole = (count(name, by, CHOSEN, *more, window=window) for more in ([which], []))
    return f"({part} or 0 * {whole}) / ({whole} > 0)"


def observed(name: str, part: str, by: str, window: tuple[str, str] = RANGE) -> str:
    """The growth of a histogram's `bucket`, `sum` or `count`."""
    buckets = series(f"{name}_{part}", CHOSEN)
    last = f"max by (site, device, le) (last_over_time({buckets}[{window[0]}]))"
    first = f"min by (site, device, le) (min_over_time({buckets}[{window[0]}]))"
    created = f"last_over_time({series(f'{name}_created', CHOSEN)}[{window[0]}])"
    older = f"{first} unless on (site, device) ({created} > time() - {window[1]})"
    return f"sum by ({by}) ({last} - ({older}) or {last})"


def mean(name: str, by: str = "", window: tuple[str, str] = RANGE) -> str:
    total, number = (observed(name, part, by, window) for part in ("sum", "count"))
    return f"{total} / ({number} > 0)"


def latency(quantile: float) -> str:
    rates = f"max by (stage, le) (rate({series('stage_seconds_bucket')}[$__rate_interval]))"
    return f"histogram_quantile({quantile}, {rates})"


def per_minute(name: str, by: str) -> str:
    rates = f"rate({series(f'{name}_total')}[$__rate_interval])"
    return f"60 * sum by ({by}) (max by ({LABELS[name]}) ({rates}))"


def or_none(query: str, label: str) -> str:
    """So that nothing having happened does not look like Prometheus having no data."""
    zero = f'label_replace(0 * {gauge("database_up")}, "{label}", "none", "", "")'
    return f"{query} or on () {zero}"


def review(source: str, *labels: str) -> list[Json]:
    query = "&".join(f"{label}=${{{source}.{label}:percentencode}}" for label in labels)
    url = f"${{review:raw}}/#/?{query}"
    return [{"title": "Review these images", "url": url, "targetBlank": True}]


def colours(first: str, *steps: tuple[float, str]) -> Json:
    later = [{"value": value, "color": colour} for value, colour in steps]
    return {"mode": "absolute", "steps": [{"value": None, "color": first}, *later]}


def panel(kind: str, title: str, about: str, width: int, targets: list[Json], **field: Any) -> Json:
    named = zip("ABCDEFGH", targets, strict=False)
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": SOURCE,
        "gridPos": {"w": width, "h": 4 if kind == "stat" else 9},
        "targets": [{"refId": id, "datasource": SOURCE, **target} for id, target in named],
        "fieldConfig": {"defaults": {"thresholds": colours("blue"), **field}, "overrides": []},
    }


def instant(query: str, **more: str) -> Json:
    return {"expr": query, "instant": True, "range": False, **more}


def stat(title: str, about: str, query: str, **field: Any) -> Json:
    options = {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    return panel("stat", title, about, 4, [instant(query)], **field) | {"options": options}


def bars(title: str, about: str, query: str, name: str, width: int = 8, **field: Any) -> Json:
    """`name` is as in a legend. Grafana would drop that for a single bar."""
    shown = name.replace("{{", "${__field.labels.").replace("}}", "}")
    targets = [instant(query, legendFormat=name)]
    options = {"orientation": "horizontal", "displayMode": "basic"}
    options |= {"reduceOptions": {"calcs": ["lastNotNull"]}}
    made = panel("bargauge", title, about, width, targets, min=0, displayName=shown, **field)
    return made | {"options": options}


def lines(title: str, about: str, queries: dict[str, str], width: int = 12, **field: Any) -> Json:
    targets = [{"expr": query, "legendFormat": name} for name, query in queries.items()]
    field |= {"min": 0, "color": {"mode": "palette-classic"}}
    return panel("timeseries", title, about, width, targets, **field) | {"maxDataPoints": 300}


def histogram(title: str, about: str, name: str) -> Json:
    targets = [instant(observed(name, "bucket", "le"), format="heatmap", legendFormat="{{le}}")]
    options = {"orientation": "vertical", "reduceOptions": {"calcs": ["lastNotNull"]}}
    return panel("bargauge", title, about, 12, targets, min=0) | {"options": options}


def table(
    title: str, about: str, columns: dict[str, tuple[str, Json]], width: int, **field: Any
) -> Json:
    """A row for each set of labels. A column is a query, and how to show its values."""
    targets = [instant(query, format="table") for query, _ in columns.values()]
    made = panel("table", title, about, width, targets, **field)
    values = [f"Value #{target['refId']}" for target in made["targets"]]
    names = dict(zip(values if len(values) > 1 else ["Value"], columns, strict=True))
    tidy = {"excludeByName": {"Time": True}, "renameByName": names}
    tidy["indexByName"] = {"site": 0, "device": 1}
    made["transformations"] = [{"id": "merge", "options": {}}, {"id": "organize", "options": tidy}]
    made["fieldConfig"]["overrides"] = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": id, "value": value} for id, value in looks.items()],
        }
        for name, (_, looks) in columns.items()
    ]
    return made


def yes_in(colour: str) -> Json:
    words = {"0": {"text": "no", "color": "text"}, "1": {"text": "yes", "color": colour}}
    return {
        "mappings": [{"type": "value", "options": words}],
        "custom.cellOptions": {"type": "color-text"},
    }


def choice(label: str, *filters: str) -> Json:
    return {
        "name": label,
        "label": label.capitalize(),
        "type": "query",
        "datasource": SOURCE,
        "query": f"label_values({series('images_total', *filters)}, {label})",
        "refresh": 2,  # whenever the time range changes
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def dashboard(name: str, since: str, refresh: str, panels: list[Json], *variables: Json) -> Json:
    x = y = 0
    for id, one in enumerate(panels, 1):
        one["id"] = id
        one["gridPos"] |= {"x": x, "y": y}
        x = (x + one["gridPos"]["w"]) % 24
        y += 0 if x else one["gridPos"]["h"]
    source = {"name": "datasource", "label": "Source", "type": "datasource", "query": "prometheus"}
    source["current"] = {"text": "Prometheus", "value": "prometheus"}
    return {
        "uid": f"mammoqc-{name}",
        "title": f"mammoqc: {name}",
        "tags": ["mammoqc"],
        "schemaVersion": 39,
        "time": {"from": f"now-{since}", "to": "now"},
        "refresh": refresh,
        "links": [{"type": "dashboards", "title": "mammoqc", "tags": ["mammoqc"]}],
        "templating": {"list": [source, *variables]},
        "panels": panels,
    }


def quality() -> Json:
    def condition(name: str) -> str:
        return gauge("drift", "site, device", CHOSEN, f'condition="{name}"')

    def devices(name: str, about: str, colour: str) -> Json:
        limits = colours(GOOD, (1, colour))
        return stat(f"Devices {name}", about, f"sum({condition(name)})", thresholds=limits)

    def rate_by(label: str, about: str, *links: str) -> Json:
        query, name = f"sort_desc({flag_rate(label)})", f"{{{{{label}}}}}"
        to = review("__field.labels", *links) if links else []
        return bars(f"Flag rate by {label}", about, query, name, links=to, **share)

    device, share = "site, device", {"unit": "percentunit", "decimals": 1}
    of_device = review("__field.labels", "site", "device")
    failed = count("images", "", CHOSEN, 'status="failed"')
    flags = count("flags", f"{device}, category", CHOSEN)
    unjudged = count("unjudged", LABELS["unjudged"], CHOSEN)
    scores = observed("score", "bucket", f"{device}, le", DAY)
    last_image = gauge("device_last_image_timestamp_seconds", device, CHOSEN)
    panels = [
        stat("Images scored", "In the time range.", scored(), decimals=0),
        stat("Flag rate", "Of the scored images. A flag asks for a look.", flag_rate(), **share),
        stat(
            "Images failed",
            "Unreadable, so nobody has checked them.",
            f"{failed} or 0 * {scored()}",
            thresholds=colours(GOOD, (1, "orange")),
        ),
        devices("shifted", "Their recent images differ from their baseline.", BAD),
        devices("silent", "They have missed more working days than is their habit.", BAD),
        devices("new", "They appeared lately, and the model is not calibrated for them.", "orange"),
        table(
            "Devices",
            "Click a row for its flagged images. GET /v1/devices says what has moved.",
            {
                "Scored": (f"{scored(device)} > 0", {"decimals": 0}),
                "Flag rate": (flag_rate(device), share),
                "Shifted": (condition("shifted"), yes_in(BAD)),
                "Silent": (condition("silent"), yes_in(BAD)),
                "New": (condition("new"), yes_in("orange")),
                "Learning": (condition("learning"), yes_in("blue")),
                "Calibrated": (gauge("device_calibrated", device, CHOSEN), yes_in(GOOD)),
                "Last image": (f"1000 * {last_image}", {"unit": "dateTimeFromNow"}),
            },
            24,
            links=review("__data.fields", "site", "device"),
        ),
        rate_by("site", "Click a bar for its images.", "site"),
        rate_by("category", "By each flag's best hint, of all scored images.", "category"),
        rate_by("view", "A fault of positioning often shows in one view."),
        lines(
            "Flag rate by device",
            "Over the 24 hours before each point.",
            {
                "{{device}} at {{site}}": flag_rate(device, DAY),
                "expected of ordinary images": gauge("expected_flag_ratio"),
            },
            links=of_device,
            **share,
        ),
        lines(
            "Drift",
            "Each device's distance from its baseline. It starts after some 22 studies.",
            {
                "{{device}} at {{site}}": gauge("drift_distance", device, CHOSEN),
                "threshold": gauge("drift_threshold"),
            },
            links=of_device,
        ),
        table(
            "Flags by device and category",
            "Click a row for its images.",
            {"Flags": (or_none(f"sort_desc({flags} > 0)", "category"), {})},
            12,
            links=review("__data.fields", "site", "device", "category"),
        ),
        table(
            "Unjudged images",
            "Raw twins and tomosynthesis are always skipped. Failures need mending.",
            {"Images": (or_none(f"sort_desc({unjudged} > 0)", "reason_code"), {})},
            12,
        ),
        histogram(
            "Scores",
            "Each bar is named by its highest score. Of ordinary images, 1 in 100 exceeds 2.",
            "score",
        ),
        lines(
            "Median score by device",
            "Over the 24 hours before each point. It is 0.3 where the calibration fits.",
            {"{{device}} at {{site}}": f"histogram_quantile(0.5, {scores})"},
            links=of_device,
        ),
    ]
    page = {"name": "review", "label": "Review page", "type": "textbox"}
    page["query"] = "http://localhost:8000"
    choices = choice("site"), choice("device", 'site=~"$site"')
    return dashboard("quality", "7d", "5m", panels, *choices, page)


def clinic() -> Json:
    def repeat_rate(by: str = "", window: tuple[str, str] = RANGE) -> str:
        repeats, images = (count(n, by, CHOSEN, window=window) for n in ("repeats", "grades"))
        return f"({repeats} or 0 * {images}) / ({images} > 0)"

    def trend(title: str, query: str, **field: Any) -> Json:
        about = "Over the 24 hours before each point."
        return lines(title, about, {"{{device}} at {{site}}": query}, **field)

    def counts(title: str, about: str, name: str, label: str) -> Json:
        query = or_none(f"sort_desc({count(name, label, CHOSEN)} > 0)", label)
        return bars(title, about, query, f"{{{{{label}}}}}", decimals=0)

    device, share = "site, device", {"unit": "percentunit", "decimals": 1}
    kpa, mgy = {"unit": "suffix: kPa", "decimals": 1}, {"unit": "suffix: mGy", "decimals": 2}
    good, inadequate, unmet = 'grade=~"perfect|good"', 'grade="inadequate"', 'result="unmet"'
    accepted = 'action="accept"'
    panels = [
        stat("Perfect or good", "Of the scored images.", share_of("grades", good), **share),
        stat("Inadequate", "Of the scored images.", share_of("grades", inadequate), **share),
        stat("Repeated", "Of the scored images.", repeat_rate(), **share),
        stat("Studies accepted", "When first complete.", share_of("advice", accepted), **share),
        stat("Mean pressure", "The aim is 7 to 15 kPa.", mean("pressure_kpa"), **kpa),
        stat("Mean dose", "The mean glandular dose of an exposure.", mean("dose_mgy"), **mgy),
        table(
            "Quality by device",
            "Small counts give unsure rates. The service's quality pages show intervals.",
            {
                "Images": (f"{count('grades', device, CHOSEN)} > 0", {"decimals": 0}),
                "Perfect or good": (share_of("grades", good, device), share),
                "Inadequate": (share_of("grades", inadequate, device), share),
                "Repeated": (repeat_rate(device), share),
                "Studies accepted": (share_of("advice", accepted, device), share),
                "Mean pressure": (mean("pressure_kpa", device), kpa),
                "Mean dose": (mean("dose_mgy", device), mgy),
            },
            24,
        ),
        counts("Grades", "An image has none if its positioning is not known.", "grades", "grade"),
        counts("Repeats by reason", "As known when the study was complete.", "repeats", "reason"),
        counts("Advice", "Studies, when they were first complete.", "advice", "action"),
        bars(
            "Unmet checks",
            "Of the images or studies on which the check could be told.",
            f"sort_desc({share_of('checks', unmet, 'check')})",
            "{{check}}",
            12,
            **share,
        ),
        table(
            "Unmet checks by device",
            "Of the images or studies on which the check could be told.",
            {"Unmet": (f"sort_desc({share_of('checks', unmet, f'{device}, check')})", share)},
            12,
        ),
        trend("Perfect or good by device", share_of("grades", good, device, DAY), **share),
        trend("Repeats by device", repeat_rate(device, DAY), **share),
        trend("Pressure by device", mean("pressure_kpa", device, DAY), **kpa),
        trend("Dose by device", mean("dose_mgy", device, DAY), **mgy),
        histogram("Pressure", "Each bar is named by its highest pressure in kPa.", "pressure_kpa"),
        histogram("Dose", "Each bar is named by its highest dose in mGy.", "dose_mgy"),
    ]
    choices = choice("site"), choice("device", 'site=~"$site"')
    return dashboard("clinic", "7d", "5m", panels, *choices)


def operations() -> Json:
    def by_destination(name: str) -> str:
        return or_none(gauge(name, "destination"), "destination")

    live, needed = 'priority=~"awaited|live"', colours(BAD, (1, GOOD))
    words = [{"type": "value", "options": {"0": {"text": "down"}, "1": {"text": "up"}}}]
    panels = [
        stat("API processes", "That answer Prometheus.", f"sum(up{{{JOB}}})", thresholds=needed),
        stat("Database", "", gauge("database_up"), thresholds=needed, mappings=words),
        stat("Workers", "That are making progress.", gauge("workers"), thresholds=needed),
        stat("Backlog", "Backfills included.", f"sum({gauge('backlog', 'priority')})"),
        stat(
            "Longest wait",
            "Of a live image.",
            gauge("backlog_age_seconds", "", live),
            unit="s",
            thresholds=colours(GOOD, (900, BAD)),
        ),
        stat(
            "Alerts firing",
            "docs/reference/runbook.md has an entry for each.",
            f'count(ALERTS{{{JOB}, alertstate="firing"}}) or vector(0)',
            thresholds=colours(GOOD, (1, BAD)),
        ),
        lines(
            "Received",
            "Images a minute.",
            {"{{route}}, {{kind}}": per_minute("received", "route, kind")},
        ),
        lines("Results", "Images a minute.", {"{{status}}": per_minute("images", "status")}),
        lines(
            "Backlog by priority",
            "Waiting or being scored.",
            {"{{priority}}": gauge("backlog", "priority")},
        ),
        lines(
            "Longest wait by priority",
            "Backfills (bulk) and rescoring give way to live images.",
            {"{{priority}}": gauge("backlog_age_seconds", "priority")},
            unit="s",
        ),
        lines("Latency, median", "By stage.", {"{{stage}}": latency(0.5)}, unit="s"),
        lines("Latency, 95th percentile", "By stage.", {"{{stage}}": latency(0.95)}, unit="s"),
        bars(
            "Refused",
            "Images and callers turned away in the time range.",
            or_none(f"sort_desc({count('refused', 'route, cause')} > 0)", "cause"),
            "{{cause}} {{route}}",
        ),
        bars(
            "Skipped and failed",
            "By reason, in the time range.",
            or_none(f"sort_desc({count('unjudged', 'status, reason_code')} > 0)", "reason_code"),
            "{{reason_code}} {{status}}",
        ),
        table(
            "Models",
            "And the execution provider that each really runs on.",
            {"Workers": (gauge("model_workers", "model, provider"), {})},
            8,
        ),
        bars(
            "Deliveries",
            "To the PACS and webhooks, in the time range.",
            or_none(f"{count('deliveries', 'destination, outcome')} > 0", "destination"),
            "{{destination}} {{outcome}}",
        ),
        lines(
            "Outbox",
            "Results that wait to be delivered.",
            {"{{destination}}": by_destination("outbox")},
            8,
        ),
        table(
            "Destinations",
            "As at the last attempt.",
            {
                "Reachable": (by_destination("destination_up"), yes_in(GOOD)),
                "Longest wait": (by_destination("outbox_age_seconds"), {"unit": "s"}),
            },
            8,
        ),
    ]
    return dashboard("operations", "6h", "30s", panels)


def files() -> dict[str, str]:
    boards = quality, clinic, operations
    return {f"{one.__name__}.json": json.dumps(one(), indent=1) + "\n" for one in boards}


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name("dashboards").joinpath(name).write_text(text)
