"""A DAG written for dbhose_airflow. Only the module in its second import has changed."""

from datetime import datetime

from airflow import DAG

from headrace.dbhose import DBHoseOperator, DQCheck, DQConfig, MoveMethod, StagingConfig

with DAG("dbhose_daily_stats", start_date=datetime(2024, 1, 1), schedule="@daily", catchup=False):
    DBHoseOperator(
        task_id="replace_months",
        source_conn="shop",
        source_query="""
            SELECT created_at::date AS day, count(*) AS orders, sum(amount) AS revenue
            FROM orders WHERE created_at::date <= '{{ ds }}' GROUP BY 1
        """,
        destination_conn="warehouse",
        destination_table="daily_stats",
        move_method=MoveMethod.replace,
        staging=StagingConfig(random_suffix=True),
        dq=DQConfig(disabled_checks=[DQCheck.future]),
    )
