# Each alert has an entry in docs/reference/runbook.md and a case in rules.test.yml.
# Every API process reports the whole installation, hence `max` across them before any sum.
groups:
  - name: mammoqc-counts
    # Unlike increase(), these count from 0 for a counter that began within the window.
    rules:
      - record: mammoqc:images:increase6h
        expr: |
          max without (instance, pod) (last_over_time(mammoqc_images_total{job="mammoqc"}[6h])) - (
            0 * (max without (instance, pod) (last_over_time(mammoqc_images_created{job="mammoqc"}[6h])) > time() - 6 * 3600)
            or min without (instance, pod) (min_over_time(mammoqc_images_total{job="mammoqc"}[6h]))
          )
      - record: mammoqc:flags:increase6h
        expr: |
          max without (instance, pod) (last_over_time(mammoqc_flags_total{job="mammoqc"}[6h])) - (
            0 * (max without (instance, pod) (last_over_time(mammoqc_flags_created{job="mammoqc"}[6h])) > time() - 6 * 3600)
            or min without (instance, pod) (min_over_time(mammoqc_flags_total{job="mammoqc"}[6h]))
          )
      - record: mammoqc:unjudged:increase6h
        expr: |
          max without (instance, pod) (last_over_time(mammoqc_unjudged_total{job="mammoqc"}[6h])) - (
            0 * (max without (instance, pod) (last_over_time(mammoqc_unjudged_created{job="mammoqc"}[6h])) > time() - 6 * 3600)
            or min without (instance, pod) (min_over_time(mammoqc_unjudged_total{job="mammoqc"}[6h]))
          )
      - record: mammoqc:refused:increase15m
        expr: |
          max without (instance, pod) (last_over_time(mammoqc_refused_total{job="mammoqc"}[15m])) - (
            0 * (max without (instance, pod) (last_over_time(mammoqc_refused_created{job="mammoqc"}[15m])) > time() - 15 * 60)
            or min without (instance, pod) (min_over_time(mammoqc_refused_total{job="mammoqc"}[15m]))
          )
      - record: mammoqc:deliveries:increase6h
        expr: |
          max without (instance, pod) (last_over_time(mammoqc_deliveries_total{job="mammoqc"}[6h])) - (
            0 * (max without (instance, pod) (last_over_time(mammoqc_deliveries_created{job="mammoqc"}[6h])) > time() - 6 * 3600)
            or min without (instance, pod) (min_over_time(mammoqc_deliveries_total{job="mammoqc"}[6h]))
          )

  - name: mammoqc-operations
    rules:
      - alert: MammoqcDown
        expr: absent(mammoqc_database_up{job="mammoqc"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No mammoqc process answers Prometheus."
          runbook: docs/reference/runbook.md#mammoqcdown
      - alert: MammoqcDatabaseDown
        expr: max without (instance, pod) (mammoqc_database_up{job="mammoqc"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "mammoqc cannot write to its database, and refuses images."
          runbook: docs/reference/runbook.md#mammoqcdatabasedown
      - alert: MammoqcSpoolDown
        expr: max without (instance, pod) (mammoqc_spool_up{job="mammoqc"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "mammoqc cannot reach its spool, and refuses images."
          runbook: docs/reference/runbook.md#mammoqcspooldown
      # After a stop the offset is that long, for an hour. An hour back takes two to make up.
      - alert: MammoqcClockWrong
        expr: max without (instance, pod) (abs(mammoqc_clock_offset_seconds{job="mammoqc"})) > 15 * 60
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The database's clock differs from the time that mammoqc trusts."
          runbook: docs/reference/runbook.md#mammoqcclockwrong
      - alert: MammoqcNoWorkers
        expr: max without (instance, pod) (mammoqc_workers{job="mammoqc"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is scoring images."
          runbook: docs/reference/runbook.md#mammoqcnoworkers
      # Backfills and rescoring are meant to wait.
      - alert: MammoqcBacklogOld
        expr: max without (instance, pod) (mammoqc_backlog_age_seconds{job="mammoqc", priority=~"awaited|live"}) > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An image ({{ $labels.priority }}) has waited {{ $value | humanizeDuration }} for its result."
          runbook: docs/reference/runbook.md#mammoqcbacklogold
      - alert: MammoqcRefusingImages
        expr: mammoqc:refused:increase15m{job="mammoqc", cause=~"backlog|database|disk|spool|too_large"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Images sent by {{ $labels.route }} are being refused ({{ $labels.cause }})."
          runbook: docs/reference/runbook.md#mammoqcrefusingimages
      - alert: MammoqcTurningCallersAway
        expr: mammoqc:refused:increase15m{job="mammoqc", cause!~"backlog|database|disk|spool|too_large"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A caller by {{ $labels.route }} keeps being turned away ({{ $labels.cause }})."
          runbook: docs/reference/runbook.md#mammoqcturningcallersaway
      - alert: MammoqcMixedModels
        expr: count without (model) (max without (instance, pod, provider) (mammoqc_model_workers{job="mammoqc"})) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The workers run {{ $value }} different models."
          runbook: docs/reference/runbook.md#mammoqcmixedmodels
      - alert: MammoqcDeliveryStuck
        expr: max without (instance, pod) (mammoqc_outbox_age_seconds{job="mammoqc"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A result has waited {{ $value | humanizeDuration }} to reach {{ $labels.destination }}."
          runbook: docs/reference/runbook.md#mammoqcdeliverystuck
      - alert: MammoqcDeliveryGivenUp
        expr: sum without (kind, outcome) (mammoqc:deliveries:increase6h{job="mammoqc", outcome="expired"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Results for {{ $labels.destination }} were given up unsent."
          runbook: docs/reference/runbook.md#mammoqcdeliverygivenup
      - alert: MammoqcTooManyDevices
        expr: sum without (view, status, outcome) (mammoqc:images:increase6h{job="mammoqc", site="other", device="other", status="scored"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some devices have no labels of their own, so their figures are mixed."
          runbook: docs/reference/runbook.md#mammoqctoomanydevices

  - name: mammoqc-quality
    rules:
      # Raw twins and tomosynthesis are skipped every day. It is a fault when nothing else comes.
      - alert: MammoqcSiteUnjudged
        expr: |
          sum without (status, reason_code) (mammoqc:unjudged:increase6h{
            job="mammoqc",
            reason_code!~"other_modality|not_an_image|not_a_mammogram|several_views|colour_image|own_result|not_screening_view|contrast_enhanced"
          }) >= 12
          unless sum without (view, status, outcome) (mammoqc:images:increase6h{job="mammoqc", status="scored"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Images from {{ $labels.device }} at {{ $labels.site }} go unjudged: none was scored in 6 hours."
          runbook: docs/reference/runbook.md#mammoqcsiteunjudged
      - alert: MammoqcImagesFailing
        expr: |
          (sum without (device, view, status, outcome) (mammoqc:images:increase6h{job="mammoqc", status="failed"}) >= 5)
          / sum without (device, view, status, outcome) (mammoqc:images:increase6h{job="mammoqc", status!="skipped"})
          > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the images from {{ $labels.site }} could not be read or scored."
          runbook: docs/reference/runbook.md#mammoqcimagesfailing
      # Implants and the like are no device's fault, and one woman has four images.
      - alert: MammoqcFlagRateHigh
        expr: |
          (sum without (view, category) (mammoqc:flags:increase6h{job="mammoqc", category!~"implant|pacemaker|loop_recorder"}) >= 16)
          / sum without (view, status, outcome) (mammoqc:images:increase6h{job="mammoqc", status="scored"})
          > ignoring (site, device) group_left () 5 * max without (instance, pod) (mammoqc_expected_flag_ratio{job="mammoqc"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} at {{ $labels.site }} has {{ $value | humanizePercentage }} of its images flagged."
          runbook: docs/reference/runbook.md#mammoqcflagratehigh
      - alert: MammoqcDeviceShifted
        expr: max without (instance, pod, condition) (mammoqc_drift{job="mammoqc", condition="shifted"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Images from {{ $labels.device }} at {{ $labels.site }} have changed."
          runbook: docs/reference/runbook.md#mammoqcdeviceshifted
      - alert: MammoqcDeviceDefect
        expr: max without (instance, pod, kind) (mammoqc_device_defect{job="mammoqc"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} at {{ $labels.site }} has dead pixels or grid lines in study after study."
          runbook: docs/reference/runbook.md#mammoqcdevicedefect
      - alert: MammoqcDeviceSilent
        expr: max without (instance, pod, condition) (mammoqc_drift{job="mammoqc", condition="silent"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} at {{ $labels.site }} has missed more working days than is its habit."
          runbook: docs/reference/runbook.md#mammoqcdevicesilent
      - alert: MammoqcDeviceNew
        expr: max without (instance, pod, condition) (mammoqc_drift{job="mammoqc", condition="new"}) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.device }} at {{ $labels.site }} is new, and the model is not calibrated for it."
          runbook: docs/reference/runbook.md#mammoqcdevicenew
