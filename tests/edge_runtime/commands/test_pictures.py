"""From a real face before the real process to the desktop's log, and out of both again."""

import cv2
import numpy as np
from msgspec.structs import asdict

from edge_runtime.log.text import Filter
from export.keys import load_signing_key, update_key_text
from firmware_config.log.collector import Collector
from firmware_config.log.erasures import erase_from_logs
from firmware_config.log.site_log import SiteLog
from tests.brokers import wait_for


def test_a_visit_reaches_the_desktop_with_its_picture(door, broker, visits, nuaa_site, tmp_path):
    key = tmp_path / "key"
    key.write_bytes(nuaa_site.key.read_bytes())
    (tmp_path / "update.key").write_text(update_key_text(load_signing_key(key)))
    door.configure(update_key="update.key", mqtt=asdict(broker.settings), log={"pictures": "site"})
    door.start()
    log = SiteLog(key)
    with Collector(key, broker.settings):
        door.show(visits["0004"])
        (visit,) = wait_for(lambda: log.page(Filter(decision="granted")).events)
        door.show(None)
        jpeg = wait_for(lambda: log.picture(visit["picture"]))
        assert min(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[:2]) > 100
        assert visit["person"] == "0004" and log.verify(thorough=True).problems == []
        erase_from_logs(key, [], [visit["person_id"]])
        wait_for(lambda: door.events("visit", decision="granted", erased=True))
    assert not (door.state / "pictures" / visit["picture"]).exists()
