# promtool test rules deploy/prometheus/rules.test.yml
# A check that lists no alerts expects none.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [mammoqc-counts, mammoqc-operations, mammoqc-quality]

tests:
  - name: One process of two goes, and then the other
    interval: 1m
    input_series:
      - series: 'mammoqc_database_up{job="mammoqc", instance="a"}'
        values: 1x5 stale
      - series: 'mammoqc_database_up{job="mammoqc", instance="b"}'
        values: 1x15 stale
    alert_rule_test:
      - {alertname: MammoqcDown, eval_time: 15m}
      - alertname: MammoqcDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: critical}
            exp_annotations:
              summary: "No mammoqc process answers Prometheus."
              runbook: docs/reference/runbook.md#mammoqcdown

  - name: The database goes for one process, and then for both
    interval: 1m
    input_series:
      - series: 'mammoqc_database_up{job="mammoqc", instance="a"}'
        values: 0x20
      - series: 'mammoqc_database_up{job="mammoqc", instance="b"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: MammoqcDatabaseDown, eval_time: 10m}
      - alertname: MammoqcDatabaseDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: critical}
            exp_annotations:
              summary: "mammoqc cannot write to its database, and refuses images."
              runbook: docs/reference/runbook.md#mammoqcdatabasedown

  - name: The spool is away for a moment, and later for good
    interval: 1m
    input_series:
      - series: 'mammoqc_spool_up{job="mammoqc", instance="a"}'
        values: 1 0 1x5 0x10
    alert_rule_test:
      - {alertname: MammoqcSpoolDown, eval_time: 4m}
      - alertname: MammoqcSpoolDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: critical}
            exp_annotations:
              summary: "mammoqc cannot reach its spool, and refuses images."
              runbook: docs/reference/runbook.md#mammoqcspooldown

  - name: The service starts after a weekend, and later its clock goes back a year
    interval: 1m
    input_series:
      - series: 'mammoqc_clock_offset_seconds{job="mammoqc", instance="a"}'
        values: 200000x60 0x70 -31536000x130
    alert_rule_test:
      - {alertname: MammoqcClockWrong, eval_time: 125m}
      - alertname: MammoqcClockWrong
        eval_time: 255m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning}
            exp_annotations:
              summary: "The database's clock differs from the time that mammoqc trusts."
              runbook: docs/reference/runbook.md#mammoqcclockwrong

  - name: A worker restarts, and later stays away
    interval: 1m
    input_series:
      - series: 'mammoqc_workers{job="mammoqc", instance="a"}'
        values: 1 0 0 1x5 0x15
    alert_rule_test:
      - {alertname: MammoqcNoWorkers, eval_time: 2m}
      - alertname: MammoqcNoWorkers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: critical}
            exp_annotations:
              summary: "No worker is scoring images."
              runbook: docs/reference/runbook.md#mammoqcnoworkers

  - name: A backfill waits for days, and a live image for too long
    interval: 1m
    input_series:
      - series: 'mammoqc_backlog_age_seconds{job="mammoqc", instance="a", priority="bulk"}'
        values: 90000x30
      - series: 'mammoqc_backlog_age_seconds{job="mammoqc", instance="a", priority="live"}'
        values: 0+60x30
    alert_rule_test:
      - {alertname: MammoqcBacklogOld, eval_time: 15m}
      - alertname: MammoqcBacklogOld
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, priority: live}
            exp_annotations:
              summary: "An image (live) has waited 25m 0s for its result."
              runbook: docs/reference/runbook.md#mammoqcbacklogold

  - name: The first refusal ever counts, and old ones do not
    interval: 1m
    input_series:
      - series: 'mammoqc_refused_total{job="mammoqc", instance="a", route="dicom", cause="backlog"}'
        values: 70x60
      - series: 'mammoqc_refused_total{job="mammoqc", instance="a", route="rest", cause="too_large"}'
        values: _x10 1x50
      - series: 'mammoqc_refused_created{job="mammoqc", instance="a", route="rest", cause="too_large"}'
        values: _x10 590x50
    alert_rule_test:
      - {alertname: MammoqcRefusingImages, eval_time: 9m}
      - alertname: MammoqcRefusingImages
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: critical, route: rest, cause: too_large}
            exp_annotations:
              summary: "Images sent by rest are being refused (too_large)."
              runbook: docs/reference/runbook.md#mammoqcrefusingimages
      - {alertname: MammoqcRefusingImages, eval_time: 30m}

  - name: A token is mistyped once, and a sender's title all the time
    interval: 1m
    input_series:
      - series: 'mammoqc_refused_total{job="mammoqc", instance="a", route="rest", cause="token"}'
        values: 0 1x60
      - series: 'mammoqc_refused_total{job="mammoqc", instance="a", route="dicom", cause="calling_ae"}'
        values: 0+1x60
    alert_rule_test:
      - {alertname: MammoqcTurningCallersAway, eval_time: 20m}
      - alertname: MammoqcTurningCallersAway
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, route: dicom, cause: calling_ae}
            exp_annotations:
              summary: "A caller by dicom keeps being turned away (calling_ae)."
              runbook: docs/reference/runbook.md#mammoqcturningcallersaway

  - name: One model on two providers, and then two models
    interval: 1m
    input_series:
      - series: 'mammoqc_model_workers{job="mammoqc", instance="a", model="m", provider="cpu"}'
        values: 1x150
      - series: 'mammoqc_model_workers{job="mammoqc", instance="a", model="m", provider="cuda"}'
        values: 1x150
      - series: 'mammoqc_model_workers{job="mammoqc", instance="a", model="n", provider="cpu"}'
        values: _x80 1x70
    alert_rule_test:
      - {alertname: MammoqcMixedModels, eval_time: 75m}
      - alertname: MammoqcMixedModels
        eval_time: 145m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning}
            exp_annotations:
              summary: "The workers run 2 different models."
              runbook: docs/reference/runbook.md#mammoqcmixedmodels

  - name: The PACS is away
    interval: 1m
    input_series:
      - series: 'mammoqc_outbox_age_seconds{job="mammoqc", instance="a", destination="pacs"}'
        values: 0+60x90
    alert_rule_test:
      - {alertname: MammoqcDeliveryStuck, eval_time: 60m}
      - alertname: MammoqcDeliveryStuck
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, destination: pacs}
            exp_annotations:
              summary: "A result has waited 1h 10m 0s to reach pacs."
              runbook: docs/reference/runbook.md#mammoqcdeliverystuck

  - name: The first result is given up
    interval: 1m
    input_series:
      - series: 'mammoqc_deliveries_total{job="mammoqc", instance="a", destination="pacs", kind="report", outcome="unreachable"}'
        values: 0+1x20
      - series: 'mammoqc_deliveries_total{job="mammoqc", instance="a", destination="pacs", kind="report", outcome="expired"}'
        values: _x10 1x10
      - series: 'mammoqc_deliveries_created{job="mammoqc", instance="a", destination="pacs", kind="report", outcome="expired"}'
        values: _x10 590x10
    alert_rule_test:
      - {alertname: MammoqcDeliveryGivenUp, eval_time: 9m}
      - alertname: MammoqcDeliveryGivenUp
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, destination: pacs}
            exp_annotations:
              summary: "Results for pacs were given up unsent."
              runbook: docs/reference/runbook.md#mammoqcdeliverygivenup

  - name: Other modalities overflow the labels, and then a mammography device
    interval: 1m
    input_series:
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="other", device="other", view="CC", status="skipped", outcome="unjudged"}'
        values: 0+1x20
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="other", device="other", view="CC", status="scored", outcome="pass"}'
        values: 0x10 4x10
    alert_rule_test:
      - {alertname: MammoqcTooManyDevices, eval_time: 9m}
      - alertname: MammoqcTooManyDevices
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: other, device: other}
            exp_annotations:
              summary: "Some devices have no labels of their own, so their figures are mixed."
              runbook: docs/reference/runbook.md#mammoqctoomanydevices

  - name: A sends raw twins, B a first burst of raw images alone, C too few, D is a CT and E a CAD server
    interval: 1m
    input_series:
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="A", status="skipped", reason_code="for_processing"}'
        values: 0+4x40
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="scored", outcome="pass"}'
        values: 0+4x40
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="B", status="skipped", reason_code="for_processing"}'
        values: _x20 12x20
      - series: 'mammoqc_unjudged_created{job="mammoqc", instance="a", site="North", device="B", status="skipped", reason_code="for_processing"}'
        values: _x20 1190x20
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="C", status="skipped", reason_code="for_processing"}'
        values: 0 8x40
      - series: 'mammoqc_unjudged_total{job="mammoqc", site="North", device="C", status="skipped", reason_code="for_processing", instance="b"}'
        values: 0 8x40
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="D", status="skipped", reason_code="other_modality"}'
        values: 0+99x40
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="E", status="skipped", reason_code="colour_image"}'
        values: 0+1x40
    alert_rule_test:
      - {alertname: MammoqcSiteUnjudged, eval_time: 19m}
      - alertname: MammoqcSiteUnjudged
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: B}
            exp_annotations:
              summary: "Images from B at North go unjudged: none was scored in 6 hours."
              runbook: docs/reference/runbook.md#mammoqcsiteunjudged

  - name: A device that was scored yesterday now sends only raw images
    interval: 1m
    input_series:
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="scored", outcome="pass"}'
        values: 0+4x10 40x400
      - series: 'mammoqc_unjudged_total{job="mammoqc", instance="a", site="North", device="A", status="skipped", reason_code="for_processing"}'
        values: 0+1x410
    alert_rule_test:
      - {alertname: MammoqcSiteUnjudged, eval_time: 6h}
      - alertname: MammoqcSiteUnjudged
        eval_time: 6h40m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: A}
            exp_annotations:
              summary: "Images from A at North go unjudged: none was scored in 6 hours."
              runbook: docs/reference/runbook.md#mammoqcsiteunjudged

  - name: A tenth fails at North, a hundredth at South, and one of two at West
    interval: 1m
    input_series:
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="scored", outcome="pass"}'
        values: 0 90x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="failed", outcome="unjudged"}'
        values: 0 10x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="South", device="B", view="CC", status="scored", outcome="pass"}'
        values: 0 990x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="South", device="B", view="CC", status="failed", outcome="unjudged"}'
        values: 0 10x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="West", device="C", view="CC", status="scored", outcome="pass"}'
        values: 0 1x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="West", device="C", view="CC", status="failed", outcome="unjudged"}'
        values: 0 1x30
    alert_rule_test:
      - {alertname: MammoqcImagesFailing, eval_time: 10m}
      - alertname: MammoqcImagesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North}
            exp_annotations:
              summary: "10% of the images from North could not be read or scored."
              runbook: docs/reference/runbook.md#mammoqcimagesfailing

  - name: A has faults, B has implants, and C is only busy
    interval: 1m
    input_series:
      - series: 'mammoqc_expected_flag_ratio{job="mammoqc", instance="a"}'
        values: 0.02x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="scored", outcome="pass"}'
        values: 0 80x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="A", view="CC", status="scored", outcome="flag"}'
        values: 0 20x30
      - series: 'mammoqc_flags_total{job="mammoqc", instance="a", site="North", device="A", view="CC", category="paddle"}'
        values: 0 20x30
      - series: 'mammoqc_flags_total{job="mammoqc", site="North", device="A", view="CC", category="paddle", instance="b"}'
        values: 0 20x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="B", view="CC", status="scored", outcome="flag"}'
        values: 0 20x30
      - series: 'mammoqc_flags_total{job="mammoqc", instance="a", site="North", device="B", view="CC", category="implant"}'
        values: 0 20x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="C", view="CC", status="scored", outcome="pass"}'
        values: 0 980x30
      - series: 'mammoqc_images_total{job="mammoqc", instance="a", site="North", device="C", view="CC", status="scored", outcome="flag"}'
        values: 0 20x30
      - series: 'mammoqc_flags_total{job="mammoqc", instance="a", site="North", device="C", view="CC", category="paddle"}'
        values: 0 20x30
    alert_rule_test:
      - {alertname: MammoqcFlagRateHigh, eval_time: 10m}
      - alertname: MammoqcFlagRateHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: A}
            exp_annotations:
              summary: "A at North has 20% of its images flagged."
              runbook: docs/reference/runbook.md#mammoqcflagratehigh

  - name: A has two kinds of defect, which make one alert
    interval: 1m
    input_series:
      - series: 'mammoqc_device_defect{job="mammoqc", instance="a", site="North", device="A", kind="column"}'
        values: _x10 1x20
      - series: 'mammoqc_device_defect{job="mammoqc", instance="b", site="North", device="A", kind="cluster"}'
        values: _x10 1x20
    alert_rule_test:
      - {alertname: MammoqcDeviceDefect, eval_time: 5m}
      - alertname: MammoqcDeviceDefect
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: A}
            exp_annotations:
              summary: "A at North has dead pixels or grid lines in study after study."
              runbook: docs/reference/runbook.md#mammoqcdevicedefect

  - name: A shifts, B goes silent and C is new
    interval: 1m
    input_series:
      - series: 'mammoqc_drift{job="mammoqc", instance="a", site="North", device="A", condition="shifted"}'
        values: 0x10 1x30
      - series: 'mammoqc_drift{job="mammoqc", site="North", device="A", condition="shifted", instance="b"}'
        values: 0x10 1x30
      - series: 'mammoqc_drift{job="mammoqc", instance="a", site="North", device="B", condition="silent"}'
        values: 0x10 1x30
      - series: 'mammoqc_drift{job="mammoqc", instance="a", site="North", device="C", condition="new"}'
        values: 0x10 1x30
      - series: 'mammoqc_drift{job="mammoqc", instance="a", site="North", device="D", condition="learning"}'
        values: 1x40
    alert_rule_test:
      - {alertname: MammoqcDeviceShifted, eval_time: 10m}
      - {alertname: MammoqcDeviceSilent, eval_time: 20m}
      - {alertname: MammoqcDeviceNew, eval_time: 20m}
      - alertname: MammoqcDeviceShifted
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: A}
            exp_annotations:
              summary: "Images from A at North have changed."
              runbook: docs/reference/runbook.md#mammoqcdeviceshifted
      - alertname: MammoqcDeviceSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: warning, site: North, device: B}
            exp_annotations:
              summary: "B at North has missed more working days than is its habit."
              runbook: docs/reference/runbook.md#mammoqcdevicesilent
      - alertname: MammoqcDeviceNew
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: mammoqc, severity: info, site: North, device: C}
            exp_annotations:
              summary: "C at North is new, and the model is not calibrated for it."
              runbook: docs/reference/runbook.md#mammoqcdevicenew
