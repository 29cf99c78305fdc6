"""spark_peer.py ARCHIVE MIN_SUPPORT: time Spark's FPGrowth on two cores, and print that and the itemsets.

The time covers reading, mining and collecting. It leaves out the JVM's start, and a first small run that warms it up.
"""

import json
import os
import sys
import tempfile
import time

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession, functions

CORES = 2
PARTITIONS = 4 * CORES  # the default of 200 is meant for a cluster
WARM_UP_LINES = 20_000


def frequent_sets(lines, min_support):
    baskets = lines.groupBy("store", "number").agg(functions.collect_list("item").alias("items")).select("items")
    count = baskets.cache().count()  # FPGrowth passes over them twice
    share = min((min_support - 0.5) / count, 1)
    found = FPGrowth(minSupport=share, numPartitions=PARTITIONS).fit(baskets).freqItemsets.collect()
    baskets.unpersist()
    return found


archive, min_support = sys.argv[1], int(sys.argv[2])
os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
with tempfile.TemporaryDirectory() as scratch:
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",  # what two of our workers have
        "spark.local.dir": scratch,
        "spark.log.level": "ERROR",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.shuffle.partitions": PARTITIONS,
        "spark.sql.warehouse.dir": scratch,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    with SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate() as spark:
        frequent_sets(spark.read.parquet(f"{archive}/*/*.parquet").limit(WARM_UP_LINES), 20)
        start = time.perf_counter()
        found = frequent_sets(spark.read.parquet(f"{archive}/*/*.parquet"), min_support)
        seconds = time.perf_counter() - start
print(json.dumps([seconds * 1000, [[row["items"], row["freq"]] for row in found]]))
