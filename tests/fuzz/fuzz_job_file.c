/* A job file of YAML or JSON. */
#include "harness.h"
#include "jobs/job_file.h"

void fuzz_seed(void)
{
    static const char *const seeds[] = {
        "version: 1\n"
        "connections:\n  a: postgres://me@db/shop\n  b:\n    url: clickhouse://u@ch/x\n    password: ${P}\n"
        "defaults: &d\n  source: a\n  target: b\n  check: [total, 'uniq=id']\n"
        "tables:\n  - t\n  - <<: [*d]\n    query: |\n      SELECT $$x$$, '$${P}'\n    into: \"q\\u00e9\"\n"
        "    check: ~\n    columns: [id, a: b]\n    type: {a: Int8}\n    verify: yes\n    where: >-\n      a\n      "
        "b\n",
        "{\"defaults\": {\"source\": \"a.csv\", \"target\": \"b.db\", \"header\": false, \"null\": null},\n"
        "\t\"tables\": [{\"name\": \"\\ud83d\\ude00\", \"declare\": {\"a\": \"int\"}, \"jobs\": 2}, \"t\", \"t\"]}",
    };
    for (size_t i = 0; i < HR_COUNT(seeds); i++)
        fuzz_add_seed(hr_span_of(seeds[i]));
}

void fuzz_one(hr_span input)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_parameters parameters = {0};
    hr_entries entries = {0};
    const hr_node *root;
    hr_error err;
    FUZZ_REQUIRE(hr_parameters_add(&arena, &parameters, "P=a: [\"${P}@/", &err) == HR_OK);
    if (hr_document_read(&arena, input, &parameters, &root, &err) != HR_OK ||
        hr_job_file_read(&arena, root, &(hr_settings){0}, &entries, &err) != HR_OK) {
        FUZZ_REQUIRE(err.status == HR_ERR_USAGE && hr_text_starts(err.message, "line "));
        return;
    }
    hr_texts names = {0};
    HR_EACH (entry, &entries) {
        FUZZ_REQUIRE(entry->source && entry->target && !hr_texts_contain(&names, entry->name));
        *HR_PUSH(&arena, &names) = entry->name;
        HR_EACH (setting, &entry->settings)
            FUZZ_REQUIRE(setting->value && setting->line > 0);
    }
}
