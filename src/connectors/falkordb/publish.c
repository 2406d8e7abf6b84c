#include "connectors/falkordb/publish.h"

#include <inttypes.h>

#include "connectors/falkordb/bulk.h"
#include "connectors/falkordb/deleted.h"
#include "connectors/falkordb/merge.h"
#include "connectors/falkordb/schema.h"
#include "core/base/context_scope.h"

hr_status hr_graph_purge(hr_graph_session *session, const hr_graph_load *load, hr_error *err)
{
    enum { MOST_AT_ONCE = 50000 };
    hr_arena *arena = session->arena;
    hr_falkor *client = &session->control;
    /* The epoch changes first, so that after a crash no stored state counts on the removed rows. */
    HR_TRY(hr_graph_start_epoch(session, err));
    HR_TRY(hr_graph_waiting_drop(session, load, err));
    const char *query =
        hr_format(arena, "MATCH %s WITH n LIMIT %d %sDELETE n RETURN count(*)", hr_graph_pattern(arena, load->shape),
                  MOST_AT_ONCE, load->shape->relationship ? "" : "DETACH ");
    for (bool is_done = session->staging != NULL; !is_done; is_done = !hr_falkor_integer(hr_falkor_at(client, 0, 0)))
        HR_TRY(hr_falkor_write(client, session->name, query, err));
    return HR_OK;
}

static hr_status write_load(hr_graph_session *self, hr_graph_load *load, hr_error *err)
{
    HR_AUTO(hr_graph_waiting) waiting = {self, load};
    hr_status status = hr_graph_waiting_restore(&waiting, err);
    if (status == HR_OK)
        status = (load->goes_in_bulk ? hr_graph_bulk : hr_graph_merge)(self, load, &waiting, err);
    if (status == HR_OK)
        status = hr_graph_waiting_store(&waiting, err);
    load->superseded = load->stage.superseded;
    hr_sorter_cleanup(&load->stage);
    load->failed = status != HR_OK && status != HR_ERR_CANCELLED;
    return load->failed ? hr_error_prepend(err, "mapping %s: ", load->shape->name) : status;
}

static hr_status write_current_load(void *session, hr_error *err)
{
    return write_load(session, ((hr_graph_session *)session)->writing, err);
}

static void *work(void *session)
{
    hr_graph_session *self = session;
    self->outcome.status = hr_guard(write_current_load, self, &self->outcome);
    return NULL;
}

hr_status hr_graph_write(hr_graph_session *session, hr_graph_load *load, hr_error *err)
{
    if (session->staging && load == session->loads.items)
        hr_graph_bulk_choose(session);
    /* GRAPH.BULK numbers the nodes as they come, so nothing is merged before its last command. */
    if (session->staging && !load->goes_in_bulk)
        return hr_sorter_spill(&load->stage, err);
    session->writing = load;
    if (hr_thread_start(&session->thread, work, session))
        return HR_OK;
    session->writing = NULL;
    return hr_fail(err, HR_ERR_SERVER, HR_NO_THREAD);
}

hr_status hr_graph_await(hr_graph_session *session, void (*on_tick)(void *), void *user, hr_error *err)
{
    if (!session->writing)
        return HR_OK;
    for (struct timespec tick = hr_next_tick(); pthread_timedjoin_np(session->thread, NULL, &tick) != 0;
         tick = hr_next_tick())
        on_tick(user);
    session->writing = NULL;
    if (session->outcome.status == HR_OK)
        return hr_graph_check_lock(session, err);
    *err = session->outcome;
    return err->status;
}

static hr_status check_count(hr_graph_session *self, const char *query, uint64_t sent, const char *noun, hr_error *err)
{
    HR_TRY(hr_falkor_write(&self->control, self->staging, query, err));
    uint64_t found = (uint64_t)hr_falkor_integer(hr_falkor_at(&self->control, 0, 0));
    return found == sent ? HR_OK
                         : hr_fail(err, HR_ERR_SERVER, "%s has %" PRIu64 " of the %s that were sent",
                                   self->server.link.label, found, hr_format_counted(self->arena, sent, noun));
}

static hr_status finish_staging(hr_graph_session *self, bool has_live, hr_error *err)
{
    HR_TRY(check_count(self, "MATCH (n) RETURN count(n)", self->nodes_sent, "node", err));
    HR_TRY(check_count(self, "MATCH ()-[e]->() RETURN count(e)", self->edges_sent, "edge", err));
    HR_EACH (load, &self->loads)
        hr_key_set_cleanup(&load->keys);
    if (has_live)
        HR_TRY(hr_graph_copy_indexes(self, err));
    HR_TRY(hr_graph_create_indexes(self, err));
    HR_EACH (load, &self->loads)
        if (!load->goes_in_bulk)
            HR_TRY(write_load(self, load, err));
    return has_live ? hr_graph_copy_constraints(self, err) : HR_OK;
}

hr_status hr_graph_swap(hr_graph_session *session, hr_error *err)
{
    hr_falkor *client = &session->control;
    bool exists, has_nodes;
    HR_TRY(hr_graph_examine_live(session, &exists, &has_nodes, err));
    HR_TRY(finish_staging(session, exists, err));
    hr_texts old_lists = {0};
    if (session->replaces)
        HR_TRY(hr_graph_waiting_lists(session, &old_lists, err));
    HR_TRY(hr_graph_examine_live(session, &exists, &has_nodes, err));
    if (has_nodes && !session->replaces) {
        hr_error_set(err, HR_ERR_SERVER,
                     "someone else has written to the empty graph %s meanwhile, so it was left as it is; another run "
                     "will merge into it",
                     session->name);
        return hr_error_transient(err);
    }
    HR_TRY(hr_graph_check_lock(session, err));

    const char *epoch = hr_graph_new_epoch(session, session->replaces || hr_graph_was_purged(session));
    HR_FALKOR_ADD(client, "MULTI");
    HR_FALKOR_ADD(client, "RENAME", session->staging, session->name);
    HR_FALKOR_ADD(client, "SET", hr_graph_own_key(session, "epoch"), epoch);
    HR_FALKOR_ADD(client, "DEL", hr_graph_own_key(session, "staging"));
    hr_graph_deleted_forget(session);
    HR_EACH (key, &old_lists)
        HR_FALKOR_ADD(client, "DEL", *key);
    HR_EACH (load, &session->loads) {
        hr_graph_waiting_publish(session, load, client);
        hr_graph_count_run(session, load);
    }
    HR_FALKOR_ADD(client, "EXEC");
    hr_context unstoppable = hr_context_unstoppable(session->context, session->context->timeout);
    HR_USE_CONTEXT(client->context, &unstoppable);
    HR_TRY(hr_falkor_run(client, false, err));
    session->epoch = epoch;
    session->staging = NULL;
    return HR_OK;
}
