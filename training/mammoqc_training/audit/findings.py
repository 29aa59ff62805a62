"""What only the whole archive shows: from the view `scored` to the table `findings`."""

import duckdb
import numpy as np
import pyarrow as pa

from mammoqc.checks.studies import STANDARD_VIEWS
from mammoqc_training.audit import copies
from mammoqc_training.audit.devices import Device, compare_devices

_SAME_DIGEST = """
SELECT coalesce(first, file_index) AS first
FROM scored LEFT JOIN (
    SELECT pixel_digest, min(file_index) AS first FROM scored GROUP BY pixel_digest
) USING (pixel_digest)
ORDER BY file_index
"""
_FINDINGS = """
CREATE TABLE findings AS
WITH files AS (
    SELECT file_index, first, outcome, status, pixel_digest, patient_key, patient_from, split,
        study_instance_uid, device, laterality, view, variant, view_label, height * width AS pixels
    FROM scored POSITIONAL JOIN groups
), shared AS (
    SELECT first FROM groups GROUP BY first HAVING count(*) > 1
), copies AS (
    SELECT file_index, first AS duplicate_group,
        if(count(*) OVER (PARTITION BY pixel_digest) > 1, 'exact', 'near') AS copy_kind,
        -- The best of a group passes, has a header, and is the largest.
        row_number() OVER (PARTITION BY first ORDER BY
            outcome <> 'pass', view_label IS FALSE, study_instance_uid IS NULL, pixels DESC,
            file_index
        ) > 1 AS extra_copy,
        -- One patient has many studies, and the user's name for her need not be the header's.
        count(DISTINCT patient_key) FILTER (patient_from = 'header') OVER same > 1
            OR count(DISTINCT patient_key) FILTER (patient_from = 'user') OVER same > 1 AS patients,
        count(DISTINCT split) OVER same > 1 AS splits,
        count(DISTINCT laterality) OVER same > 1
            OR count(DISTINCT view) FILTER (view_label IS NOT NULL) OVER same > 1 AS views
    FROM files SEMI JOIN shared USING (first)
    WINDOW same AS (PARTITION BY first)
), leaks AS (
    -- As in `evaluate`, a shared study means a shared patient, whatever the ids say.
    SELECT patient_key FROM files GROUP BY patient_key HAVING min(split) <> max(split)
    UNION SELECT patient_key FROM files SEMI JOIN (
        SELECT study_instance_uid FROM files GROUP BY 1 HAVING min(split) <> max(split)
    ) USING (study_instance_uid)
), shown AS (
    -- A wrong label counts as the view that the pixels show.
    SELECT study_instance_uid,
        laterality || if(view_label IS FALSE, if(view = 'CC', 'MLO', 'CC'), view) AS name
    FROM files
    WHERE status = 'scored' AND coalesce(variant, '') IN ('', 'synthetic', 'partial_view')
), studies AS (
    SELECT study_instance_uid, nullif(concat_ws(' ', {lacking}), '') AS study_lacks
    FROM shown GROUP BY study_instance_uid
    HAVING count(name) = count(*)  -- an image without a side or view could be the missing one
)
SELECT duplicate_group, copy_kind,
    extra_copy IS TRUE AS extra_copy,
    copies.patients IS TRUE AS copy_across_patients,
    copies.splits IS TRUE AS copy_across_splits,
    copies.views IS TRUE AS copy_across_views,
    leaks.patient_key IS NOT NULL AS patient_across_splits,
    study_lacks,
    unlike.device IS NOT NULL AS device_unlike_rest
FROM files
    LEFT JOIN copies USING (file_index)
    LEFT JOIN leaks USING (patient_key)
    LEFT JOIN studies USING (study_instance_uid)
    LEFT JOIN unlike USING (device)
ORDER BY file_index
""".format(lacking=", ".join(f"if(bool_or(name = '{v}'), NULL, '{v}')" for v in STANDARD_VIEWS))


def group_copies(db: duckdb.DuckDBPyConnection, sketches: copies.Index) -> None:
    same_digest = np.asarray(db.sql(_SAME_DIGEST).fetchnumpy()["first"], np.int64)
    db.register("groups", pa.table({"first": sketches.first_of_group(same_digest)}))


def add_findings(db: duckdb.DuckDBPyConnection) -> list[Device]:
    devices = compare_devices(db)
    unlike = pa.array([device.name for device in devices if device.differences], pa.string())
    db.register("unlike", pa.table({"device": unlike}))
    db.execute(_FINDINGS)
    return devices
