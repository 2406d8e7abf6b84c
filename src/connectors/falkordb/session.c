#include "connectors/falkordb/session.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/context_scope.h"
#include "core/base/random.h"

#define PURGED "purged-"

const char *hr_graph_own_key(const hr_graph_session *session, const char *word)
{
    return hr_format(session->arena, "%s%s", session->own_prefix, word);
}

static hr_status get(hr_graph_session *self, const char *key, const char **value, hr_error *err)
{
    HR_TRY(HR_FALKOR_CALL(&self->control, err, "GET", key));
    const char *text = hr_falkor_reply_text(self->control.reply);
    *value = text ? hr_text_copy(self->arena, text) : NULL;
    return HR_OK;
}

/* A run has the lock when it is the only subscriber of the graph's channel. Unlike a key with a lease, that needs no
 * renewal and ends with the process. Channels are shared by all databases, so the name has the database's number. */
static hr_status lock(hr_graph_session *self, hr_error *err)
{
    const char *channel = hr_graph_own_key(self, hr_format(self->arena, "lock:%s", self->server.database));
    const char *label = hr_format(self->arena, "the graph %s", self->name);
    double since = hr_now();
    for (unsigned tries = 0;; tries++) {
        HR_TRY(HR_FALKOR_CALL(&self->lock, err, "SUBSCRIBE", channel));
        HR_TRY(HR_FALKOR_CALL(&self->control, err, "PUBSUB", "NUMSUB", channel));
        const redisReply *count = hr_falkor_reply_item(self->control.reply, 1);
        if (count && count->integer == 1)
            return HR_OK;
        HR_TRY(HR_FALKOR_CALL(&self->lock, err, "UNSUBSCRIBE"));
        /* A random wait keeps two runs from colliding again. */
        uint8_t chance;
        hr_random_bytes(&chance, sizeof chance);
        HR_TRY(hr_context_sleep(self->context, chance / 5000.0, err));
        HR_TRY(hr_context_wait_turn(self->context, "another run", label, since, tries, err));
    }
}

hr_status hr_graph_check_lock(hr_graph_session *session, hr_error *err)
{
    HR_FALKOR_ADD(&session->lock, "PING");
    return hr_falkor_run(&session->lock, false, err);
}

hr_status hr_graph_examine_live(hr_graph_session *session, bool *exists, bool *has_nodes, hr_error *err)
{
    HR_TRY(HR_FALKOR_CALL(&session->control, err, "EXISTS", session->name));
    *exists = session->control.reply->integer > 0;
    if (*exists && hr_falkor_read(&session->control, session->name, "MATCH (n) RETURN count(n)", err) != HR_OK)
        return hr_error_prepend(err, "cannot read the graph %s: ", session->name);
    *has_nodes = *exists && hr_falkor_integer(hr_falkor_at(&session->control, 0, 0)) > 0;
    return HR_OK;
}

/* Each staging key has a name of its own, so that a run which has lost the lock cannot write into another's. */
static hr_status drop_staging(hr_graph_session *self, const char *only, hr_error *err)
{
    const char *note = hr_graph_own_key(self, "staging"), *noted;
    HR_TRY(get(self, note, &noted, err));
    const char *staging = only ? only : noted;
    if (!staging || !hr_text_starts(staging, note))
        return HR_OK;
    return HR_FALKOR_CALL(&self->control, err, "DEL", staging, hr_text_equal(staging, noted) ? note : NULL);
}

hr_status hr_graph_session_open(hr_graph_session *session, hr_error *err)
{
    session->writing_context = *session->context;
    session->writing_context.parent = session->context;
    session->writing_context.stop = &session->stops;
    session->lock = session->control = (hr_falkor){&session->server, session->context};
    session->writer = (hr_falkor){&session->server, &session->writing_context};
    session->own_prefix = hr_format(session->arena, "{%s}:headrace:", session->name);
    bool exists;
    HR_TRY(lock(session, err));
    HR_TRY(drop_staging(session, NULL, err));
    HR_TRY(get(session, hr_graph_own_key(session, "epoch"), &session->epoch, err));
    HR_TRY(hr_graph_examine_live(session, &exists, &session->had_nodes, err));
    if (session->had_nodes && !session->replaces)
        return HR_OK;
    const char *note = hr_graph_own_key(session, "staging");
    session->staging = hr_format(session->arena, "%s:%s", note, hr_random_nonce(session->arena));
    return HR_FALKOR_CALL(&session->control, err, "SET", note, session->staging);
}

void hr_graph_session_cleanup(hr_graph_session *session)
{
    session->stops = true;
    if (session->writing)
        pthread_join(session->thread, NULL);
    session->writing = NULL;
    hr_falkor_cleanup(&session->writer);
    if (session->staging) {
        hr_error err;
        hr_context context = hr_context_for_cleanup(session->context);
        HR_USE_CONTEXT(session->control.context, &context);
        if (drop_staging(session, session->staging, &err) != HR_OK)
            hr_log(&context, HR_LEVEL_INFO, "the next run will remove %s: %s", session->staging, err.message);
    }
    hr_falkor_cleanup(&session->control);
    hr_falkor_cleanup(&session->lock);
    HR_EACH (load, &session->loads) {
        hr_sorter_cleanup(&load->stage);
        hr_key_set_cleanup(&load->keys);
    }
}

const char *hr_graph_new_epoch(const hr_graph_session *session, bool follows_purge)
{
    return hr_format(session->arena, "%s%s", follows_purge ? PURGED : "", hr_random_nonce(session->arena));
}

bool hr_graph_was_purged(const hr_graph_session *session)
{
    return session->epoch && hr_text_starts(session->epoch, PURGED);
}

hr_status hr_graph_start_epoch(hr_graph_session *session, hr_error *err)
{
    session->epoch = hr_graph_new_epoch(session, true);
    return HR_FALKOR_CALL(&session->control, err, "SET", hr_graph_own_key(session, "epoch"), session->epoch);
}

hr_status hr_graph_read_runs(hr_graph_session *session, hr_graph_load *load, const char *name, hr_error *err)
{
    const char *runs;
    load->runs_key = hr_graph_own_key(session, hr_format(session->arena, "runs:%s", name));
    HR_TRY(get(session, load->runs_key, &runs, err));
    load->runs = runs ? strtoull(runs, NULL, 10) : 0;
    return HR_OK;
}

void hr_graph_count_run(hr_graph_session *session, hr_graph_load *load)
{
    if (load->runs_key)
        HR_FALKOR_ADD(&session->control, "SET", load->runs_key, hr_format(session->arena, "%" PRIu64, ++load->runs));
}

/* The count must not reach a server that has restarted since the rows were written. So the connection is renewed
 * before the lock shows that it has not, and never afterwards. */
hr_status hr_graph_count_merge(hr_graph_session *session, hr_graph_load *load, hr_error *err)
{
    if (!load->runs_key)
        return HR_OK;
    HR_TRY(HR_FALKOR_CALL(&session->control, err, "PING"));
    HR_TRY(hr_graph_check_lock(session, err));
    hr_graph_count_run(session, load);
    return hr_falkor_run(&session->control, false, err);
}

hr_status hr_graph_has_any(hr_graph_session *session, const hr_graph_load *load, bool *has_any, hr_error *err)
{
    const char *pattern = hr_graph_pattern(session->arena, load->shape);
    HR_TRY(hr_falkor_read(&session->control, session->name,
                          hr_format(session->arena, "MATCH %s RETURN id(n) LIMIT 1", pattern), err));
    *has_any = hr_falkor_rows(&session->control) > 0;
    return HR_OK;
}
