<clickhouse>
    <send_crash_reports><enabled>false</enabled></send_crash_reports>
    <interserver_http_host from_env="HOSTNAME"/>
    <zookeeper><node><host>one</host><port>9181</port></node></zookeeper>
</clickhouse>
