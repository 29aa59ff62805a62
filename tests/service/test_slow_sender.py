import time
from contextlib import closing

from mammoqc_service.listener import Listener
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.runtime.network import listen
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage
from testkit.senders import RawAssociation, data_set, image
from testkit.servers import free_port


def test_pauses_within_an_image_do_not_add_up_to_the_idle_limit(tmp_path):
    storage = Storage(Settings(data_dir=tmp_path, min_free_mb=1, idle_seconds=4))
    port, ds = free_port(), image()
    listener = Listener(listen("127.0.0.1", port, "dicom_port"), Intake(storage, lambda: None))
    listener.start()
    with closing(storage.database), closing(listener), RawAssociation(port).associate() as wire:
        data = data_set(ds)
        wire.command(ds.SOPInstanceUID)
        for start in (0, 100, 200):
            wire.fragment(data[start : start + 100])
            time.sleep(1.6)
        wire.fragment(data[300:], last=True)
        assert wire.status() == 0
