"""One Spark application that runs queries on request. Every payload is a record's number.

Its argument is the connector: a jar, or Maven coordinates. It prints its port, and ends with its input.
"""
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pyspark.errors import StreamingQueryException
from pyspark.sql import SparkSession

connector = sys.argv[1]
spark = (
    SparkSession.builder.master("local[16]")
    .config("spark.jars" if connector.endswith(".jar") else "spark.jars.packages", connector)
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "2")
    .config("spark.sql.streaming.pollingDelay", "200ms")
    .getOrCreate()
)


def columns(frame):
    return {field.name: field.dataType.simpleString() for field in frame.schema}


def numbers(frame):
    return frame.selectExpr("cast(cast(data as string) as int) as number")


def run(request, session, source):
    """Runs the query until it is idle. The answer is what the sink got or, for files and counts, all that it holds."""
    batches, sink = {}, request["Sink"]

    def keep(frame, batch):
        rows = frame.collect()
        batches[batch] = [row.number for row in rows for _ in range(row.asDict().get("count", 1))]
        if request["Poison"] in batches[batch]:
            raise ValueError("poison record")

    if sink == "files":
        writer = numbers(source).writeStream.format("json").option("path", request["Folder"])
    elif sink == "counts":
        writer = numbers(source).groupBy("number").count().writeStream.outputMode("complete").foreachBatch(keep)
    else:
        writer = numbers(source).writeStream.foreachBatch(keep)
    query = writer.option("checkpointLocation", request["Checkpoint"]).start()
    try:
        query.processAllAvailable()
    except StreamingQueryException as failure:
        return {"Failure": str(failure)}
    finally:
        query.stop()
    if sink == "files":
        return {"Numbers": [row.number for row in session.read.json(request["Folder"]).collect()]}
    kept = sorted(batches)[-1:] if sink == "counts" else batches
    return {"Numbers": [number for batch in kept for number in batches[batch]], "Batches": sorted(batches)}


def answer(request):
    session = spark.newSession()
    for name, value in (request["Conf"] or {}).items():
        session.conf.set(name, value)
    source = session.readStream.format(request["Format"]).options(**request["Options"]).load()
    if request["Sink"] != "read-parquet":
        return run(request, session, source)
    files = session.read.parquet(request["Folder"])
    return {
        "Numbers": [row.number for row in numbers(files).collect()],
        "Arrivals": [row[0] for row in files.selectExpr("unix_millis(approximateArrivalTimestamp)").collect()],
        "Columns": columns(files),
        "SourceColumns": columns(source),
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except Exception as failure:
            reply = {"Failure": repr(failure) + str(failure)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("port", server.server_port, flush=True)
sys.stdin.read()
spark.stop()
