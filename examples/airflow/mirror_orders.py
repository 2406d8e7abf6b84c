"""Mirrors a table into ClickHouse, compares the two sides, and exports a file."""

from datetime import datetime

from airflow import DAG

from headrace.airflow import HeadraceOperator

with DAG("mirror_orders", start_date=datetime(2024, 1, 1), schedule="@daily", catchup=False):
    copy = HeadraceOperator(
        task_id="copy",
        source="shop",
        target="warehouse",
        options={"table": "orders", "mode": "replace", "check": ["total", "sum"]},
    )
    compare = HeadraceOperator(
        task_id="compare", command="diff", source="shop", target="warehouse", options={"table": "orders", "key": ["id"]}
    )
    export = HeadraceOperator(
        task_id="export",
        source="warehouse",
        target="{{ var.value.export_folder }}/orders-{{ ds }}.csv",
        options={"table": "orders"},
    )
    copy >> compare >> export
