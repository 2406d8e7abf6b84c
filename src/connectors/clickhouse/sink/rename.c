#include "connectors/clickhouse/sink/rename.h"

#include "connectors/clickhouse/sink/script.h"

const char *hr_ch_move_statement(hr_ch_client *client, const hr_ch_moves *moves)
{
    hr_texts pairs = {0};
    HR_EACH (move, &moves->list)
        if (!move->is_done)
            hr_texts_add(client->arena, &pairs, "%s %s %s", hr_ch_relation(client, moves->database, move->name),
                         moves->exchanges ? "AND" : "TO", hr_ch_relation(client, moves->database, move->to));
    return hr_format(client->arena, "%s %s", moves->exchanges ? "EXCHANGE TABLES" : "RENAME TABLE",
                     hr_join(client->arena, &pairs, ", "));
}

static hr_status find_done(hr_ch_client *client, hr_ch_moves *moves, bool *are_all, hr_error *err)
{
    hr_texts names = {0};
    hr_table *now;
    HR_EACH (move, &moves->list)
        *HR_PUSH(client->arena, &names) = move->name;
    HR_TRY(hr_ch_find_tables(client, moves->database, &names, &now, err));
    *are_all = true;
    HR_EACH (move, &moves->list) {
        move->is_done = !hr_text_equal(now++->identity, move->uuid);
        *are_all &= move->is_done;
    }
    return HR_OK;
}

typedef struct attempt {
    hr_ch_client *client;
    hr_ch_moves *moves;
    bool was_sent;
} attempt;

static hr_status try_moves(void *argument, hr_error *err)
{
    attempt *self = argument;
    hr_ch_client *client = self->client;
    bool are_done = false;
    if (self->was_sent)
        HR_TRY(find_done(client, self->moves, &are_done, err));
    if (are_done)
        return HR_OK;
    self->was_sent = true;
    HR_TRY(hr_ch_query_once(client, hr_ch_move_statement(client, self->moves), err));
    HR_EACH (move, &self->moves->list)
        move->is_done = true;
    return HR_OK;
}

hr_status hr_ch_move_tables(hr_ch_client *client, hr_ch_moves *moves, hr_error *err)
{
    HR_EACH (move, &moves->list) {
        if (move->uuid)
            continue;
        hr_table *table;
        HR_TRY(hr_ch_find_table(client, moves->database, move->name, &table, err));
        move->uuid = table->identity;
    }
    if (hr_ch_retry(client, try_moves, &(attempt){client, moves}, err) == HR_OK)
        return HR_OK;
    hr_error later;
    bool are_done;
    moves->is_in_doubt = client->queries_open || err->transient ||
                         (moves->list.count > 1 && find_done(client, moves, &are_done, &later) != HR_OK);
    return err->status;
}

hr_status hr_ch_rename(hr_ch_client *client, const char *database, const char *name, const char *to, hr_error *err)
{
    return hr_ch_move_tables(client, &(hr_ch_moves){database, .list = {&(hr_ch_move){name, to}, 1}}, err);
}

hr_status hr_ch_keep_table(hr_ch_client *client, const char *database, const char *name, const char **kept,
                           hr_error *err)
{
    const char *to = hr_format(client->arena, HR_KEPT_PREFIX "%s", hr_random_nonce(client->arena));
    hr_ch_script hiding = {client};
    *kept = hr_ch_relation(client, database, to);
    hr_ch_add_hiding(&hiding, *kept);
    HR_TRY(hr_ch_run(&hiding, err));
    return hr_ch_rename(client, database, name, to, err);
}
