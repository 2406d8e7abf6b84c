"""Spreads one copy over the workers of a Dask cluster. The task checks and publishes once."""

from datetime import datetime

from airflow import DAG

from headrace.airflow import HeadraceOperator

with DAG("orders_on_dask", start_date=datetime(2024, 1, 1), schedule="@daily", catchup=False):
    HeadraceOperator(
        task_id="copy",
        source="shop",
        target="warehouse",
        options={"table": "orders", "into": "orders_archive", "mode": "replace", "jobs": 4},
        dask_scheduler="{{ var.value.dask_scheduler }}",
    )
