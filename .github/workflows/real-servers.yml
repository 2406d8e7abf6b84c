# Not yet run. The suite against the servers that `make test` can only stand in for.
# It needs the repository variables SQLSERVER_IMAGE, DATABEND_IMAGE and CLICKHOUSE_IMAGE.
name: Real servers

on: workflow_dispatch

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    services:
      sqlserver:
        image: ${{ vars.SQLSERVER_IMAGE }}
        ports: ["127.0.0.1:1433:1433"]
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Throw-away-1
      databend:
        image: ${{ vars.DATABEND_IMAGE }}
        ports: ["127.0.0.1:8000:8000"]
        env:
          QUERY_DEFAULT_USER: loader
          QUERY_DEFAULT_PASSWORD: throw-away
    steps:
      - uses: actions/checkout@v4

      # A service cannot mount a file of the checkout.
      - name: Start two replicas of ClickHouse
        env:
          IMAGE: ${{ vars.CLICKHOUSE_IMAGE }}
        run: |
          docker network create replicas
          start() {
            docker run --detach --name "$1" --hostname "$1" --network replicas --publish "127.0.0.1:$2:8123" \
              --env CLICKHOUSE_USER=loader --env CLICKHOUSE_PASSWORD=ch-secret \
              --volume "$PWD/.github/clickhouse/replica.xml:/etc/clickhouse-server/config.d/replica.xml" "${@:3}" "$IMAGE"
          }
          start one 18123 --volume "$PWD/.github/clickhouse/keeper.xml:/etc/clickhouse-server/config.d/keeper.xml"
          start two 28123

      - name: Run the suite
        env:
          HEADRACE_TEST_DATABEND: databend://loader:throw-away@127.0.0.1:8000/default?sslmode=disable
          HEADRACE_TEST_CLICKHOUSE_REPLICAS: 18123,28123
        run: |
          tools/setup dev
          driver=$(PYTHONPATH=tools python3 -c 'from testbed.tds import driver_path; print(driver_path())')
          export HEADRACE_TEST_SQLSERVER="sqlserver://sa:Throw-away-1@127.0.0.1/master?TrustServerCertificate=yes&Driver=$driver"
          make test
