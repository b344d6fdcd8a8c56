"""The service of docs/web-service.md, running on loopback, as Prometheus meets it."""

import json
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from ..deploy.test_web_service import WINES
from ..test_docs import ROOT, examples


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = {}
    exec("\n".join(examples(ROOT / "docs" / "web-service.md")), page)
    server = uvicorn.Server(uvicorn.Config(page["app"], log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        with closing(HTTPConnection(*listener.getsockname(), timeout=60)) as connection:
            yield page["monitor"], connection
        server.should_exit = True
        thread.join()


def scrape(connection):
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def test_an_outage_shows_in_the_metrics_while_it_lasts(service):
    monitor, connection = service
    connection.request("POST", "/answer", json.dumps({"alcohol": 13}), {"content-type": "application/json"})
    risk, metrics = json.load(connection.getresponse())["risk"], scrape(connection)
    assert (metrics["rtbe_rows",], metrics["rtbe_missing", "hue"], metrics["rtbe_missing", "alcohol"]) == (
        1,
        1,
        0,
    )
    assert metrics["rtbe_expected_error",] == pytest.approx(risk)
    rows = WINES.sample(1000, replace=True, random_state=0)
    monitor.answer(rows)
    monitor.answer(rows.assign(hue=np.nan))
    assert scrape(connection)["rtbe_alert", "hue", "missing"] == 1
    monitor.answer(rows)
    assert "rtbe_alert" not in {name for name, *_ in scrape(connection)}
