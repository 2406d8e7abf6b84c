/* Loads `orders` with nothing but the driver's bulk copy calls, and prints the CPU seconds that it took.
 *
 *     bcp_peers DRIVER CONNECTION rows FILE    sends ready-made rows, one bcp_sendrow each
 *     bcp_peers DRIVER CONNECTION text FILE    has bcp_exec read tab-separated text, as the bcp command does */
#include <dlfcn.h>
#include <fcntl.h>
#include <sql.h>
#include <sqlext.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <uchar.h>

enum { ALLOW_BCP = 1219, INTO_TABLE = 1, VARIABLE = -10, BATCH_ROWS = 4, HINTS = 11, CODE_PAGE = 12, COLUMNS = 7 };
enum { TEXT = 0x2F, BIGINT = 0x7F, INT = 0x38, DECIMAL = 0x6A, MOMENT = 0x2A, UTF16 = 0xE7, BIT = 0x32, FLOAT = 0x3E };
enum { STATUS_COLUMN = 5, SCORE_COLUMN = 7 };

/* As sqlserver_load.py packs it. */
typedef struct __attribute__((packed)) order {
    int64_t id;
    int32_t customer;
    SQL_NUMERIC_STRUCT amount;
    SQL_TIMESTAMP_STRUCT created;
    char16_t status[8];
    uint8_t is_gift;
    double score;
    int32_t status_size, score_size;
} order;

static void *driver;
static SQLHDBC connection;

static void require(int succeeded, const char *step)
{
    if (succeeded)
        return;
    SQLCHAR state[6], message[512] = "";
    SQLGetDiagRec(SQL_HANDLE_DBC, connection, 1, state, NULL, message, sizeof message, NULL);
    fprintf(stderr, "%s: %s\n", step, (char *)message);
    exit(1);
}

/* The driver comes without a header. */
#define CALL(name, ...) require(((SQLRETURN (*)())dlsym(driver, name))(connection, __VA_ARGS__), name)

static void send_rows(const char *path)
{
    struct stat file;
    int descriptor = open(path, O_RDONLY);
    require(descriptor >= 0 && fstat(descriptor, &file) == 0, path);
    const order *rows = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
    require(rows != MAP_FAILED, path);

    static order row;
    CALL("bcp_initW", u"dbo.headrace_bench", NULL, NULL, INTO_TABLE);
    CALL("bcp_control", HINTS, u"TABLOCK, KEEP_NULLS");
    int column = 0;
#define BIND(member, type) CALL("bcp_bind", (void *)&row.member, 0, (int)sizeof row.member, NULL, 0, type, ++column)
    BIND(id, BIGINT);
    BIND(customer, INT);
    BIND(amount, DECIMAL);
    BIND(created, MOMENT);
    BIND(status, UTF16);
    BIND(is_gift, BIT);
    BIND(score, FLOAT);
    SQLRETURN (*set_length)(SQLHDBC, int32_t, int) = dlsym(driver, "bcp_collen");
    SQLRETURN (*send_row)(SQLHDBC) = dlsym(driver, "bcp_sendrow");
    int32_t (*finish)(SQLHDBC) = dlsym(driver, "bcp_done");
    for (size_t i = 0; i < (size_t)file.st_size / sizeof row; i++) {
        row = rows[i];
        set_length(connection, row.status_size, STATUS_COLUMN);
        set_length(connection, row.score_size, SCORE_COLUMN);
        require(send_row(connection), "bcp_sendrow");
    }
    require(finish(connection) >= 0, "bcp_done");
}

static void send_text(const char *path)
{
    CALL("bcp_initA", "dbo.headrace_bench", path, NULL, INTO_TABLE);
    CALL("bcp_control", BATCH_ROWS, (intptr_t)5000);
    CALL("bcp_control", CODE_PAGE, (intptr_t)65001);
    CALL("bcp_columns", COLUMNS);
    for (int column = 1; column <= COLUMNS; column++)
        CALL("bcp_colfmt", column, TEXT, 0, VARIABLE, column < COLUMNS ? "\t" : "\n", 1, column);
    int32_t sent;
    CALL("bcp_exec", &sent);
}

int main(int count, char **words)
{
    require(count == 5, "usage: bcp_peers DRIVER CONNECTION rows|text FILE");
    SQLHENV environment;
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &environment);
    SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (void *)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection);
    SQLSetConnectAttr(connection, ALLOW_BCP, (void *)1, SQL_IS_INTEGER);
    SQLSetConnectAttr(connection, SQL_ATTR_PACKET_SIZE, (void *)15872, SQL_IS_INTEGER); /* as headrace's */
    require(SQL_SUCCEEDED(SQLDriverConnect(connection, NULL, (SQLCHAR *)words[2], SQL_NTS, NULL, 0, NULL, 0)),
            "connecting");
    driver = dlopen(words[1], RTLD_NOW);
    (strcmp(words[3], "rows") == 0 ? send_rows : send_text)(words[4]);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
