// Generated from the server's OpenAPI document by `npm run generate`. Do not edit.

export interface paths {
    "/healthz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the process is alive. */
        get: operations["healthz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Metrics in Prometheus's text format. */
        get: operations["metrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/openapi.json": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** This document. */
        get: operations["openapi"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/readyz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the store answers. Feeds do not count: a dead connector must not take the API down. */
        get: operations["readyz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/audit": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List who did what, the newest first. Only the server writes this record. */
        get: operations["audit"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/changes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow what goes stale.
         * @description Each `stale` event holds one `Notice`, and each `memory` event one `MemoryNotice`. A `reset` event says that the log
         *     no longer reaches back to the given place, so anything may have changed. The stream ends when the replica stops or loses its store; resume on any other.
         */
        get: operations["changes"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/context": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Build a brief for a prompt: what to re-check, values with their age, and memories with their dates and hedges. */
        post: operations["context"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/erase": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Remove a memory, a user's memories, or an entity with its memories, for good. */
        post: operations["erase"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Export memories. A failure part-way breaks the connection, so a complete response is a complete export. */
        get: operations["export"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feeds/{source}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Push in the source's own format: Debezium Server's HTTP sink, or a webhook. If the source has a secret, the
         *     request's signature takes the place of a key.
         */
        post: operations["push_events"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feeds/{source}/dead-letters": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the records that could not be decoded, the newest first. */
        get: operations["dead_letters"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feeds/{source}/records": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Push Kafka records, one JSON object a line, as `kcat -J` prints them. All are committed, or none. */
        post: operations["push_records"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/feeds/{source}/resync": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Stop trusting what the feed has said so far. Reader values are read again; feed values need a new snapshot. */
        post: operations["resync"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/import": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Import memories: all of them, or none. */
        post: operations["import"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/invalidate": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Mark entities as changed, after writing to the source. */
        post: operations["invalidate"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/knowledge/batch": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Look up many entities. Those of one type that need the source share one query. */
        post: operations["batch"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/knowledge/find": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Find entities by the value of a column, with a verdict on the set, also when it is empty. */
        post: operations["find"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/knowledge/{type}/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Look up an entity's fields and the memories about it, each with a verdict. */
        get: operations["lookup"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/knowledge/{type}/{id}/{relation}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List an entity's children, with a verdict on the set. */
        get: operations["children"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List memories, the newest first. */
        get: operations["list_memories"];
        put?: never;
        /** Write a memory, pinned to what its writer saw. */
        post: operations["add_memory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/batch": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Write many memories, as before a context is compacted. Each commits or fails by itself. */
        post: operations["add_memories"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/consolidate": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Merge duplicates, expire the dead and retire memories of deleted entities now, rather than in the background. */
        post: operations["consolidate"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/extract": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Remember what the user said in a conversation. A model proposes, and each memory must quote the user. */
        post: operations["extract_memories"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/lint": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the memories that have no provenance, are long unverified, or disagree. */
        get: operations["lint"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/retract": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Retract all that a key or a run wrote, with what was derived from it. */
        post: operations["retract_all"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/search": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Search memories by their words and, with embeddings, their meaning. Every hit has a live verdict. */
        post: operations["search_memories"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a memory, with its verdict. */
        get: operations["get_memory"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}/approve": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Release a memory from quarantine. */
        post: operations["approve_memory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}/confirm": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Say that a memory holds now. It is pinned to the present values, and independent evidence raises its confidence. */
        post: operations["confirm_memory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}/dispute": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Give evidence against a memory. If that is independent, it lowers the confidence. */
        post: operations["dispute_memory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}/history": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the revisions of a memory, the oldest first. */
        get: operations["memory_history"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/memories/{id}/retract": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Withdraw a memory. It stays in its history, and memories that rest on it go stale. */
        post: operations["retract_memory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/merge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Make two entities, or two users, one. Memories move to the survivor with their histories. */
        post: operations["merge"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The state of the store and of each source, as this replica sees it. */
        get: operations["status"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Make a token that is held to one entity. It has no more rights than the key that made it, and dies with that key. */
        post: operations["create_token"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/verify": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Check claims against the source, before speaking or acting. */
        post: operations["verify"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @enum {string} */
        Action: "confirm" | "dispute" | "retract" | "approve" | "expire" | "replace" | "merge";
        Answer: {
            entity: string;
            /** @description The entity that was asked for, if it has been merged into this one. */
            merged_from?: string | null;
            /** @description The worst among the fields, or `gone`. */
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            basis?: components["schemas"]["Basis"] | null;
            /** @description The last known state, where the answer is not fresh. */
            exists?: boolean | null;
            /** @description The worst among the memories. */
            memories_freshness: components["schemas"]["Freshness"];
            fields: {
                [key: string]: components["schemas"]["FieldAnswer"];
            };
            /** @description The highest-ranked first. */
            memories: components["schemas"]["Memory"][];
            /** @description There are more; `GET /v1/memories?about=` lists them. */
            more_memories?: boolean;
            /** @description How many doubtful memories `on_stale=refuse` left out. */
            memories_withheld?: number | null;
            /** @description The store could not be asked, so memories may be missing or out of date. */
            memories_incomplete?: boolean;
            /** @description Why a refresh gave nothing. */
            refresh_error?: string | null;
        };
        /** @description The lookups that this replica has answered since it started, by verdict. */
        AnswerCounts: {
            /** Format: int64 */
            fresh: number;
            /** Format: int64 */
            unverified: number;
            /** Format: int64 */
            stale: number;
            /** Format: int64 */
            gone: number;
        };
        AuditPage: {
            results: components["schemas"]["AuditRecord"][];
            next_cursor?: string | null;
        };
        AuditRecord: {
            at: components["schemas"]["Timestamp"];
            author: string;
            action: string;
            target?: string | null;
            counts?: unknown;
        };
        /** @description What this replica's auditor has found since it started. */
        AuditStatus: {
            /** Format: int64 */
            checked: number;
            /** Format: int64 */
            misses: number;
            /**
             * Format: double
             * @description Null until something has been checked.
             */
            false_fresh_rate?: number | null;
        };
        /** @enum {string} */
        Basis: "read" | "feed";
        BatchLookup: {
            /** @description As `type:id`. */
            entity: string;
            fields?: components["schemas"]["FieldNames"] | null;
            /**
             * @description Replaces the trust budget. `0s` demands evidence from after the request began.
             * @example 5s
             */
            max_age?: string | null;
            on_stale?: components["schemas"]["OnStale"] | null;
            /** @description Also include this user's memories. */
            user_id?: string | null;
            /** @description A receipt's token. The answer is at least as new as that write. */
            after?: string | null;
        };
        BatchOutcome: components["schemas"]["Answer"] | {
            entity: string;
            error: components["schemas"]["Problem"];
        };
        BatchRequest: {
            lookups: components["schemas"]["BatchLookup"][];
            /** @description Take all fields from one committed state of the source, if that can be had. */
            consistent?: boolean | null;
        };
        BatchResults: {
            /** @description One for each lookup, in order. */
            results: components["schemas"]["BatchOutcome"][];
            /** @description If it was asked for: whether the fields show one committed state of one source. */
            consistent?: boolean | null;
        };
        Brief: {
            text: string;
            /** @description How many values and memories did not fit. */
            omitted: number;
            /** @description The ids of the memories in it. */
            memories: string[];
            /**
             * @description What it marks CHECK, or would if there were room: `customer:42.plan`, a list such as `customer:42/tickets`, or a
             *     memory's id.
             */
            recheck: string[];
            /** @description Why the search for `query` may have missed what it would usually find. */
            degraded?: string | null;
            /** @description If it was asked for: whether the values and lists show one committed state of one source. */
            consistent?: boolean | null;
        };
        /** @description The key that asked. */
        CallerStatus: {
            name: string;
            tenant: string;
            scopes: string[];
            user_id?: string | null;
        };
        Change: {
            entity?: string | null;
            field?: string | null;
            relation?: string | null;
            /** @description A memory that this one rests on, and that is no longer active. */
            memory?: string | null;
            was?: unknown;
            /** @description Absent until the new value is known. */
            now?: unknown;
            /** @description The entity no longer exists. */
            gone?: boolean;
            /** @description What has changed lies outside the caller's reach. */
            outside?: boolean;
        };
        /** @description `field` and `value`, or `relation` and `count`. */
        Check: {
            entity: string;
            field?: string | null;
            value?: unknown;
            relation?: string | null;
            /** @description Count only the children that have these values. */
            where?: Record<string, unknown> | null;
            count?: number | null;
            op?: components["schemas"]["Comparison"] | null;
        };
        Checked: {
            entity: string;
            /** @description The entity that was asked about, if it has been merged into this one. */
            merged_from?: string | null;
            /** @description The field, or the relation. */
            field: string;
            relation?: string | null;
            verdict: components["schemas"]["Holds"];
            /** @description The source's value, or the number of children. Absent unless it is fresh. */
            current?: unknown;
            as_of?: components["schemas"]["Timestamp"] | null;
            reason?: components["schemas"]["Reason"] | null;
            refresh_error?: string | null;
        };
        /** @description A structured statement about the entity that the memory is `about`. */
        Claim: {
            field: string;
            value: unknown;
        };
        /**
         * @description The last four compare numbers, dates or instants.
         * @enum {string}
         */
        Comparison: "==" | "!=" | "<=" | ">=" | "<" | ">";
        Condition: {
            op: components["schemas"]["Comparison"];
            value: unknown;
        };
        Confirmation: {
            receipt: components["schemas"]["Receipt"];
        };
        Consolidated: {
            examined: number;
            merged: number;
            /** @description Past their `expires_at`, or their lifetime. */
            expired: number;
            /** @description About an entity that no longer exists, or stale for longer than `memory.retire_stale_after`. */
            retired: number;
        };
        ConsumerStatus: {
            up: boolean;
            error?: string | null;
        };
        ContextRequest: {
            entities?: string[];
            /** @description The relations to follow, each a path of up to three: `orders`, `orders.items`. */
            relations?: string[] | null;
            /** @description Also include the memories that a search for this finds. */
            query?: string | null;
            /** @description Also include this user's memories and, if `memory.user_entity` is set, their entity. */
            user_id?: string | null;
            /** @description The default is 4000, or 8000 with `relations`, and more if warnings would take over a quarter of that. */
            max_chars?: number | null;
            ids?: components["schemas"]["ShownIds"] | null;
            /** @description Take the values and lists from one committed state of the source, if that can be had. */
            consistent?: boolean | null;
            fields?: components["schemas"]["FieldNames"] | null;
            /** @example 5s */
            max_age?: string | null;
            on_stale?: components["schemas"]["OnStale"] | null;
            after?: string | null;
        };
        DeadLetter: {
            at: components["schemas"]["Timestamp"];
            topic: string;
            /** Format: int64 */
            partition: number;
            /** Format: int64 */
            offset: number;
            /** @description The entity that it named, which it made stale. */
            entity?: string | null;
            error: string;
            /** @description Only with `dead_letter_payloads`. Bytes that are not UTF-8 are replaced. */
            payload?: string | null;
        };
        DeadLetters: {
            results: components["schemas"]["DeadLetter"][];
            next_cursor?: string | null;
        };
        /** @description What a memory rests on, pinned to what its writer saw (M2): a field, a relation or another memory. */
        Dependency: {
            entity?: string | null;
            field?: string | null;
            relation?: string | null;
            memory?: string | null;
            /** @description The pinned value, or a relation's `version`. Absent if it had changed before the write, and was not given. */
            observed?: unknown;
            /** Format: int64 */
            watermark?: number | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            /** @description The writer did not say what it saw, so the value at the time of writing was pinned. */
            assumed?: boolean;
            any_change?: boolean;
            unless?: components["schemas"]["Condition"] | null;
            /** @description Of a relation, only the children that have these values count. */
            where?: Record<string, unknown> | null;
            /** @description Of a relation's children, only these fields count. */
            fields?: string[] | null;
            /** @description It lies outside the caller's reach, so nothing else of it is shown. */
            outside?: boolean;
        };
        EmbeddingsStatus: {
            model: string;
            /** @description It runs in this process, and not behind an endpoint. */
            built_in: boolean;
            /** @description Why the built-in model is not running. Meanwhile this replica searches by words alone. */
            unavailable?: string | null;
        };
        EraseResult: {
            erased: components["schemas"]["Erased"];
            dry_run: boolean;
            receipt?: components["schemas"]["Receipt"] | null;
        };
        Erased: {
            /** @description In any state, with those that were derived from them. */
            memories: number;
            /** @description The entries of those memories, their histories included. */
            revisions: number;
            /** @description Those that a source has. */
            entities: number;
        };
        /** @description One of `entity`, `user_id` and `memory`. */
        Erasure: {
            entity?: string | null;
            user_id?: string | null;
            /** @description The id of one memory. Its history goes too, and so do the memories that were derived from it. */
            memory?: string | null;
            /** @description Also erase the entity's children, and theirs. */
            cascade?: boolean;
            /** @description Count, and change nothing. */
            dry_run?: boolean;
        };
        /**
         * @description `jsonl` has every revision and act. `markdown` has the active memories.
         * @enum {string}
         */
        ExportFormat: "jsonl" | "markdown";
        ExtractRequest: {
            /** @description Only what the user said is remembered. The assistant's messages are the model's context. */
            messages: components["schemas"]["Message"][];
            /** @description This and the members below go to each memory, as in a write. */
            about?: string | null;
            user_id?: string | null;
            agent_id?: string | null;
            run_id?: string | null;
            turn_id?: string | null;
            provenance?: components["schemas"]["Provenance"] | null;
            expires_at?: components["schemas"]["Timestamp"] | null;
            metadata?: unknown;
            ground?: boolean | null;
        };
        Extracted: {
            results: components["schemas"]["ExtractedMemory"][];
            /** @description A model chose the memories. If false, they are the user's messages as they were. */
            extracted: boolean;
            /** @description How many of the model's candidates quoted nothing that the user said. */
            dropped: number;
            /** @description Why each of the others was turned down, as by an admission rule or a full scope. */
            refused: components["schemas"]["Problem"][];
            /** @description Says so if nothing was extracted. */
            note?: string | null;
        };
        ExtractedMemory: components["schemas"]["Saved"] & {
            text: string;
            /** @description The user's sentence that it came from. The memory keeps it as `provenance.query`. */
            quote?: string | null;
        };
        FieldAnswer: {
            /** @description Absent if there is none to give. Null is a value. */
            value?: unknown;
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            basis?: components["schemas"]["Basis"] | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            /** Format: int64 */
            watermark: number;
            /** @description The value is spelled as the feed sent it, since its type is not known. */
            raw?: boolean;
        };
        /** @description Field names, in a list or between commas. */
        FieldNames: string[] | string;
        FindAnswer: {
            /** @description On which entities match. With no results, `fresh` means that none did. */
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            basis?: components["schemas"]["Basis"] | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            results: components["schemas"]["Answer"][];
            /** @description More match than `limit`. */
            more: boolean;
            refresh_error?: string | null;
        };
        FindRequest: {
            type: string;
            /** @description A value for each column of one of the type's `find_by` lists. */
            where: {
                [key: string]: unknown;
            };
            /** @description The default is 50. */
            limit?: number | null;
            fields?: components["schemas"]["FieldNames"] | null;
            /**
             * @description Replaces the trust budget. `0s` demands evidence from after the request began.
             * @example 5s
             */
            max_age?: string | null;
            on_stale?: components["schemas"]["OnStale"] | null;
            /** @description Also include this user's memories. */
            user_id?: string | null;
            /** @description A receipt's token. The answer is at least as new as that write. */
            after?: string | null;
        };
        /**
         * @description `json` and `mem0` are other names for `jsonl`, which reads them too, and `md` for `markdown`.
         * @enum {string}
         */
        Format: "jsonl" | "markdown" | "json" | "mem0" | "md";
        /**
         * @description Best first, so that the worst of several is their maximum.
         * @enum {string}
         */
        Freshness: "fresh" | "unsourced" | "unverified" | "stale" | "gone";
        /** @enum {string} */
        GroundingStatus: "done" | "pending" | "off";
        /**
         * @description `behind` is a feed with no frontier, or one that is older than the source's shortest budget.
         * @enum {string}
         */
        HealthState: "ok" | "behind" | "failing";
        History: {
            /** @description Every revision, the oldest first. */
            results: components["schemas"]["Memory"][];
            /** @description What was done to them, the oldest first. */
            acts: components["schemas"]["PastAct"][];
        };
        Hits: {
            /** @description The best first, each with a `score`. */
            results: components["schemas"]["Memory"][];
            mode: components["schemas"]["SearchMode"];
            /** @description Why this search may have missed what it would usually find. */
            degraded?: string | null;
            /**
             * Format: int64
             * @description How many of the memories searched have no embedding yet, and so match by their words alone.
             */
            embeddings_pending?: number | null;
            /**
             * Format: int64
             * @description With `freshness: "stale"`: how many of the memories searched are dirty, whether or not they match.
             */
            total?: number | null;
            /** @description How many doubtful memories `on_stale=refuse` left out. */
            memories_withheld?: number | null;
        };
        /** @enum {string} */
        Holds: "holds" | "contradicted" | "unknown";
        ImportResult: {
            imported: components["schemas"]["Imported"];
            /** @description The first 1,000 parts of the file that are no memory: front matter, comments and skipped items. */
            left_out?: components["schemas"]["LeftOut"][];
            dry_run: boolean;
            receipt?: components["schemas"]["Receipt"] | null;
        };
        Imported: {
            created: number;
            revised: number;
            unchanged: number;
            quarantined: number;
            retracted: number;
            /** @description Retracted since the file was made, and active again. */
            reinstated: number;
            /** @description Left out, because they or their user or entity had been erased. */
            erased: number;
            /** @description Refused, and left out because of `skip_refused`. */
            skipped?: number;
        };
        InvalidateRequest: {
            entities: string[];
        };
        ItemOutcome: components["schemas"]["Saved"] | {
            error: components["schemas"]["Problem"];
        };
        /** @enum {string} */
        Kind: "observation" | "inference" | "preference" | "instruction" | "narrative";
        /** @description A part of a file that did not become a memory. */
        LeftOut: {
            line: number;
            reason: string;
        };
        Lint: {
            results: components["schemas"]["Remark"][];
            /** @description There are more than are listed; narrow the scope. */
            more: boolean;
        };
        Memory: {
            id: string;
            text: string;
            /**
             * Format: double
             * @description In a search, how well it matches.
             */
            score?: number | null;
            /** @description That of its weakest dependency, or `stale` if a mention has changed. `fresh` vouches for the dependencies, not for the text. */
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            /** @description What has changed since it was written. */
            changes: components["schemas"]["Change"][];
            /** @description The values that its text states. If one changes, the memory is stale. */
            mentions?: components["schemas"]["Mention"][];
            /** @description Other fields of its entity that have changed since it was written or confirmed. They leave the verdict as it is. */
            changed_since?: string[];
            correction?: components["schemas"]["Claim"] | null;
            /**
             * Format: double
             * @description Never more than that of the memories it rests on.
             */
            confidence: number;
            /**
             * Format: double
             * @description Its confidence, halved for each half-life since it was verified, unless it is pinned.
             */
            rank: number;
            state: components["schemas"]["State"];
            kind: components["schemas"]["Kind"];
            volatility: components["schemas"]["Volatility"];
            about?: string | null;
            claim?: components["schemas"]["Claim"] | null;
            depends_on: components["schemas"]["Dependency"][];
            grounding?: components["schemas"]["GroundingStatus"] | null;
            user_id?: string | null;
            agent_id?: string | null;
            run_id?: string | null;
            provenance?: components["schemas"]["Provenance"] | null;
            subject?: string | null;
            overturned_by?: string | null;
            expires_at?: components["schemas"]["Timestamp"] | null;
            /** @description It must be confirmed before it is used. */
            ambiguous?: boolean;
            pinned?: boolean;
            metadata?: unknown;
            /** @description Why it is in quarantine. */
            quarantine?: string | null;
            /** @description When one in quarantine is read by its id: the memory that approving it would end now. */
            replaces?: string | null;
            /** @description The name of the key that wrote it. */
            author: string;
            created_at: components["schemas"]["Timestamp"];
            verified_at: components["schemas"]["Timestamp"];
            supersedes?: string | null;
            /** @description The latest revision, if this is not it. */
            superseded_by?: string | null;
        };
        MemoryBatch: {
            /** @description Parsed one by one, so that a malformed item fails alone. */
            memories: components["schemas"]["NewMemory"][];
        };
        /** @description A memory that has become dirty. Read it to learn whether it is stale. */
        MemoryNotice: {
            memory: string;
            /** @description The entity whose lookups include it. */
            about?: string | null;
            user_id?: string | null;
            reason?: components["schemas"]["Reason"] | null;
            /** @description What changed, without its values. It is empty for a memory that has passed its `expires_at`. */
            cause: components["schemas"]["Change"];
        };
        MemoryPage: {
            /** @description The newest first. */
            results: components["schemas"]["Memory"][];
            /** @description Null on the last page. */
            next_cursor?: string | null;
            /**
             * Format: int64
             * @description With `freshness=stale`: how many of the filter's memories are dirty. Some may prove fresh when they are read.
             */
            total?: number | null;
            /** @description How many doubtful memories `on_stale=refuse` left out of this page. */
            memories_withheld?: number | null;
        };
        /** @description A value of a record that the memory's text states. */
        Mention: {
            entity: string;
            /** @description A column, or a path into one. */
            field: string;
            observed: unknown;
            /** @description The part of the text that states it. */
            words: string;
        };
        /** @description `from` and `into`, or `from_user` and `into_user`. */
        Merge: {
            /** @description The loser, as `type:id`. Its id will lead to the survivor. */
            from?: string | null;
            into?: string | null;
            from_user?: string | null;
            into_user?: string | null;
            /** @description Count, and change nothing. */
            dry_run?: boolean;
        };
        MergeResult: {
            merged: components["schemas"]["Merged"];
            dry_run: boolean;
            receipt?: components["schemas"]["Receipt"] | null;
        };
        Merged: {
            /** @description Those that were moved, in any state. */
            memories: number;
            /** @description Those that gave way to a newer one with the same subject. */
            superseded: number;
        };
        /** @description Its other members, such as `name` and `tool_calls`, are passed over. */
        Message: {
            /** @enum {string} */
            role: "user" | "assistant" | "system" | "developer" | "tool" | "function";
            /** @description Text. A list of `{"type": "text", "text": …}` parts is joined. */
            content?: (string | Record<string, unknown>[]) | null;
        };
        /** @enum {string} */
        Mode: "merge" | "replace";
        /** @description `entity` with `field`, `entity` with `relation`, or `memory` alone. */
        NewDependency: {
            entity?: string | null;
            field?: string | null;
            relation?: string | null;
            memory?: string | null;
            /** @description The value that the writer saw, or a relation's `version`. */
            observed?: unknown;
            /** Format: int64 */
            watermark?: number | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            /** @description Go stale on any change, even one that is undone. Needs `watermark` and `as_of`. */
            any_change?: boolean;
            unless?: components["schemas"]["Condition"] | null;
            /** @description Of a relation, only the children that have these values count: `{"status": "open"}`. */
            where?: Record<string, unknown> | null;
            /** @description Of a relation's children, only these fields count. With `[]`, only which children there are. */
            fields?: string[] | null;
        };
        NewMemory: {
            text: string;
            /** @description The entity that it is about, as `type:id`. */
            about?: string | null;
            depends_on?: components["schemas"]["NewDependency"][];
            claim?: components["schemas"]["Claim"] | null;
            /** @description The memory that this one replaces. It inherits that one's scope and `about`. */
            supersedes?: string | null;
            user_id?: string | null;
            agent_id?: string | null;
            run_id?: string | null;
            kind?: components["schemas"]["Kind"] | null;
            /**
             * Format: double
             * @description A probability.
             */
            confidence?: number | null;
            volatility?: components["schemas"]["Volatility"] | null;
            provenance?: components["schemas"]["Provenance"] | null;
            /** @description What it answers, such as `preferred_name`. It supersedes the memory with the same subject, `about` and user. */
            subject?: string | null;
            /** @description What would overturn it, in words. */
            overturned_by?: string | null;
            /** @description What would overturn it, as a condition on a field of `about`: `status != "open"`. */
            overturned_when?: string | null;
            expires_at?: components["schemas"]["Timestamp"] | null;
            /** @description Its wording could be misread, so it is `unverified` until it is confirmed. */
            ambiguous?: boolean;
            /** @description Its rank does not decay, and it has no lifetime. */
            pinned?: boolean;
            /** @description The turn of the conversation that it was saved in. */
            turn_id?: string | null;
            /** @description It was extracted by a hook, not saved on purpose. An explicit save in its turn suppresses it. */
            automatic?: boolean;
            /** @description Kept and returned as it is. Lists and searches can filter by its top-level values. */
            metadata?: unknown;
            /** @description Whether to watch the values that the text states. The default is the setting `memory.ground`, which is true. */
            ground?: boolean | null;
        };
        NewToken: {
            /** @description Send it as `Authorization: Bearer <token>`. */
            token: string;
            expires_at: components["schemas"]["Timestamp"];
        };
        /** @description One of: fields of an entity, a relation, every entity of a type, or a memory. */
        Notice: {
            entity?: string | null;
            /** @description Absent if all of the entity's fields may have changed. */
            fields?: string[] | null;
            relation?: string | null;
            /** @description The notice concerns every entity of this type. */
            type?: string | null;
            /** @description With `type`: the cause of the doubt. */
            cause?: string | null;
            /** @description A memory that was superseded or retracted. */
            memory?: string | null;
        };
        /**
         * @description What to do when the evidence falls short.
         * @enum {string}
         */
        OnStale: "refresh" | "flag" | "background" | "refuse";
        /** @enum {string} */
        Outcome: "created" | "duplicate" | "quarantined";
        ParentStatus: {
            type: string;
            /** @description The columns that hold the parent's key. */
            by: string[];
            /** @description What the parent calls these children. */
            relation: string;
        };
        PartitionStatus: {
            topic: string;
            /** Format: int32 */
            partition: number;
            /** Format: int64 */
            next_offset: number;
        };
        PastAct: {
            memory: string;
            action: components["schemas"]["Action"];
            author: string;
            at: components["schemas"]["Timestamp"];
            note?: string | null;
            /** @description Whether it was independent evidence, and so moved the confidence. */
            counted: boolean;
            /** @description The pins that a confirmation moved, each from `was` to `now`. */
            changes?: components["schemas"]["Change"][];
        };
        Problem: {
            /** @description `urn:driftline:problem:` and the code. */
            type: string;
            title: string;
            /** Format: int32 */
            status: number;
            /** @description The cause and the remedy. */
            detail: string;
            /** @description Stable, for programs to branch on. */
            code: string;
            freshness?: components["schemas"]["Freshness"] | null;
            reason?: components["schemas"]["Reason"] | null;
            not_fresh?: string[] | null;
            /** @description With `claim_contradicted` or `not_as_shown`: the source's value. */
            current?: unknown;
            /** @description With `superseded`: the latest revision. With `not_as_shown`: the memory that an approval would replace. */
            latest?: string | null;
            /** @description With `do_not_store`: the rule that refused it. */
            rule?: string | null;
            /** @description With `scope_full`: the lowest-ranked memories of the scope. */
            drop?: string[] | null;
        };
        /** @description Where a memory came from, in its writer's words. */
        Provenance: {
            /** @description Such as `conversation` or `source`. */
            origin?: string | null;
            /** @description Such as `ticket:881`. */
            ref?: string | null;
            /** @description The memories that it was derived from. */
            lineage?: string[];
            /** @description Who said it, if not the user whose memory it is. */
            user?: string | null;
            /** @description The run that it came from, if the memory is not scoped to one. */
            run?: string | null;
            /** @description The question or query that brought it up. */
            query?: string | null;
        };
        Pushed: {
            records: number;
            applied: number;
            /** @description Of no entity type: heartbeats, transaction markers and other tables. */
            skipped: number;
            /** @description Already applied, by offset or by position. */
            redelivered: number;
            dead_letters: number;
            receipt: components["schemas"]["Receipt"];
        };
        ReaderStatus: {
            breaker_open: boolean;
        };
        /**
         * @description Why something is not fresh. `docs/api.md` explains each code.
         * @enum {string}
         */
        Reason: "changed" | "truncated" | "invalidated" | "read_unproven" | "no_evidence" | "too_old" | "feed_behind" | "feed_in_doubt" | "not_in_feed" | "undecodable" | "placeholder" | "deleted" | "value_differs" | "superseded" | "retracted" | "no_dependencies" | "lifetime_exceeded" | "not_served" | "store_unreachable" | "overturned" | "needs_confirmation" | "erased";
        /** @description Proof of a durable commit. */
        Receipt: {
            /** @description Always `confirmed`: committed durably, and readable from any replica. */
            state: string;
            /** @description `postgres` or `sqlite`. */
            storage: string;
            /** @description Pass it as `after` to read this write on any replica. */
            token: string;
            /** @description `pending` while searches find the memory by its words alone. */
            embedding?: string | null;
        };
        RelationAnswer: {
            entity: string;
            /** @description The entity that was asked for, if it has been merged into this one. */
            merged_from?: string | null;
            relation: string;
            /** @description As it was given. A memory that depends on these children gives it too. */
            where?: Record<string, unknown> | null;
            /** @description On which children there are. Each child has a verdict of its own. */
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            basis?: components["schemas"]["Basis"] | null;
            as_of?: components["schemas"]["Timestamp"] | null;
            /** Format: int64 */
            watermark: number;
            /** @description What a memory that depends on this relation gives as `observed`. If it differs between pages, start again. */
            version?: unknown;
            /** @description The number of children on all pages. Absent if the set is not known at all. */
            count?: number | null;
            results: components["schemas"]["Answer"][];
            /** @description Null on the last page. */
            next_cursor?: string | null;
            refresh_error?: string | null;
        };
        Remark: {
            id: string;
            text: string;
            /** @description `no_provenance`, `long_unverified`, `disputed` or `disagrees`. */
            problem: string;
            /** @description The newer memory that it disagrees with. */
            other?: string | null;
        };
        ResyncRequest: {
            /** @description One entity type. The default is all of the source's. */
            type?: string | null;
        };
        RetractAllRequest: {
            /** @description The name of a key. Give this or `run_id`. */
            author?: string | null;
            run_id?: string | null;
            dry_run?: boolean;
        };
        RetractAllResult: {
            retracted: components["schemas"]["Retracted"];
            dry_run: boolean;
            receipt?: components["schemas"]["Receipt"] | null;
        };
        Retracted: {
            /** @description The memories that it wrote. */
            written: number;
            /** @description Those that were derived from them. */
            derived: number;
        };
        /** @description The memory afterwards. Only the receipt is there if the store failed just after the commit. */
        Reviewed: {
            id: string;
            state?: components["schemas"]["State"] | null;
            /** Format: double */
            confidence?: number | null;
            freshness?: components["schemas"]["Freshness"] | null;
            reason?: components["schemas"]["Reason"] | null;
            changes?: components["schemas"]["Change"][];
            receipt: components["schemas"]["Receipt"];
        };
        Saved: {
            id: string;
            outcome: components["schemas"]["Outcome"];
            freshness: components["schemas"]["Freshness"];
            reason?: components["schemas"]["Reason"] | null;
            /** @description What had already changed when it was written. */
            changes: components["schemas"]["Change"][];
            /** @description The values that its text states, which are now watched. */
            mentions?: components["schemas"]["Mention"][];
            grounding?: components["schemas"]["GroundingStatus"] | null;
            receipt: components["schemas"]["Receipt"];
        };
        SavedBatch: {
            /** @description One for each memory, in order. */
            results: components["schemas"]["ItemOutcome"][];
        };
        /** @enum {string} */
        SearchMode: "text" | "hybrid";
        SearchRequest: {
            /** @description Plain words. Any of them may match. */
            query: string;
            /** @description Search this user's memories as well as the shared ones. */
            user_id?: string | null;
            /** @description `false` leaves out the shared memories, if there is a `user_id`. */
            shared?: boolean | null;
            agent_id?: string | null;
            run_id?: string | null;
            about?: string | null;
            /** @description Each of its values must be the memory's own for that key, or be in its array. */
            metadata?: Record<string, unknown> | null;
            state?: components["schemas"]["State"] | null;
            /** @description Only the memories that are stale or gone. */
            freshness?: "stale" | null;
            /** @description The default is 10. */
            top_k?: number | null;
            /** @example 5s */
            max_age?: string | null;
            on_stale?: components["schemas"]["OnStale"] | null;
            after?: string | null;
        };
        /** @description One server-sent event. */
        ServerEvent: {
            /** @description `ready`, `stale`, `memory` or `reset`. An event with none only moves the place to resume from. */
            event?: string | null;
            id?: string | null;
            /** @description JSON. In a `stale` event, a `Notice`; in a `memory` event, a `MemoryNotice`. */
            data?: string | null;
        };
        SetUpFinding: {
            severity: components["schemas"]["Severity"];
            cause: string;
            remedy: string;
        };
        /** @description What the checks of the source's catalog and its connector's settings last found (F12). */
        SetUpStatus: {
            checked_at?: components["schemas"]["Timestamp"] | null;
            /** @description The worst first. */
            findings: components["schemas"]["SetUpFinding"][];
        };
        /**
         * @description The worst first.
         * @enum {string}
         */
        Severity: "error" | "warning" | "unchecked";
        /**
         * @description Which memories have their id in the text, for a model that may correct them.
         * @enum {string}
         */
        ShownIds: "none" | "doubtful" | "all";
        /** @description A field or a relation as someone was shown it. An item of `changes`, `mentions` or `depends_on` can be sent as it is. */
        Sighting: {
            entity: string;
            field?: string | null;
            relation?: string | null;
            /** @description The value, or a relation's `version`. It may also be called `now` or `value`. */
            observed: unknown;
        };
        SourceHealth: {
            state: components["schemas"]["HealthState"];
            /** @description Null if the state is `ok`. */
            cause?: string | null;
            remedy?: string | null;
        };
        SourceStatus: {
            name: string;
            /** @description `kafka`, `push`, or null if it has no feed. */
            feed?: string | null;
            health?: components["schemas"]["SourceHealth"];
            setup?: components["schemas"]["SetUpStatus"] | null;
            consumer?: components["schemas"]["ConsumerStatus"] | null;
            reader?: components["schemas"]["ReaderStatus"] | null;
            audit?: components["schemas"]["AuditStatus"] | null;
            /**
             * Format: int64
             * @description Null while the store is unreachable.
             */
            dead_letters?: number | null;
            partitions: components["schemas"]["PartitionStatus"][];
            types: components["schemas"]["TypeStatus"][];
        };
        /**
         * @description Whether a memory is in use. This is apart from how fresh it is.
         * @enum {string}
         */
        State: "active" | "superseded" | "retracted" | "expired" | "quarantined";
        Status: {
            version: string;
            now: components["schemas"]["Timestamp"];
            /** @description Tells this process from other replicas, and from itself before a restart. */
            replica: string;
            caller: components["schemas"]["CallerStatus"];
            /** @description This is `driftline demo`. */
            demo?: boolean;
            store: components["schemas"]["StoreStatus"];
            embeddings?: components["schemas"]["EmbeddingsStatus"] | null;
            sources: components["schemas"]["SourceStatus"][];
        };
        StoreStatus: {
            /** @description `postgres` or `sqlite`. */
            storage: string;
            reachable: boolean;
            /**
             * Format: double
             * @description Time since this replica last had the whole change log.
             */
            log_lag_seconds: number;
        };
        /** @description Evidence for or against a memory. */
        Testimony: {
            /** @description Kept in the memory's history. */
            reason?: string | null;
            provenance?: components["schemas"]["Provenance"] | null;
            /** @description For a confirmation or an approval: the values that its author was shown. If any has moved, the act is refused. */
            observed?: components["schemas"]["Sighting"][] | null;
            /** @description For an approval: the memory that it was shown to replace, or null for none. If that is no longer so, it is refused. */
            replaces?: string | null;
        };
        /** Format: date-time */
        Timestamp: string;
        TokenRequest: {
            /** @description The entity that it is held to, as `type:id`. */
            entity: string;
            /** @description Of `read` and `write`. The default is those that the key has. */
            scopes?: string[] | null;
            /**
             * @description How long it works, up to 30 days. The default is an hour.
             * @example 15m
             */
            ttl?: string | null;
            /** @description The user whose memories it may read and write. */
            user_id?: string | null;
        };
        TypeStatus: {
            name: string;
            table: string;
            /** @description `reader` or `feed`. */
            values: string;
            frontier?: components["schemas"]["Timestamp"] | null;
            /** Format: double */
            frontier_lag_seconds?: number | null;
            epoch?: components["schemas"]["Timestamp"] | null;
            /** @description What last raised the epoch. */
            last_doubt?: string | null;
            /** @description Until its table has had an event, the feed extends none of its reads. */
            seen_in_feed: boolean;
            /** @description A setting is known to lose its changes, so the feed extends none of its values. */
            loses_changes?: boolean;
            relations: string[];
            key?: string[];
            /** @description Each list of columns that a find takes. */
            find_by?: string[][];
            belongs_to?: components["schemas"]["ParentStatus"][];
            /**
             * Format: double
             * @description The trust budget of a field that has none of its own.
             */
            budget_seconds?: number;
            field_budget_seconds?: {
                [key: string]: number;
            };
            answers: components["schemas"]["AnswerCounts"];
        };
        VerifyRequest: {
            claims: components["schemas"]["Check"][];
            /**
             * @description The default is `0s`.
             * @example 0s
             */
            max_age?: string | null;
            on_stale?: components["schemas"]["OnStale"] | null;
            after?: string | null;
        };
        VerifyResults: {
            /** @description One for each claim, in order. */
            results: components["schemas"]["Checked"][];
            /** @description All were checked against one committed state of one source. */
            consistent?: boolean;
        };
        /** @enum {string} */
        Volatility: "immutable" | "categorical" | "slow" | "fast" | "transient";
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    healthz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Alive */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    metrics: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Metrics */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    openapi: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OpenAPI 3.1 */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    readyz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Ready */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    audit: {
        parameters: {
            query?: {
                author?: string;
                action?: string;
                /** @description The id of a memory or a key. */
                target?: string;
                /** @description The default is 50. */
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of the record */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AuditPage"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    changes: {
        parameters: {
            query?: {
                /** @description A receipt's token or an event's id to resume after. `Last-Event-ID` overrides it. The default is now. */
                after?: string;
                /** @description An entity, as `type:id`. Only its changes are told, and those of the memories about it. */
                about?: string;
                /** @description Of memories, only this user's are told and, with `about`, the shared ones. */
                user_id?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Server-sent events */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["ServerEvent"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    context: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ContextRequest"] | null;
            };
        };
        responses: {
            /** @description The brief */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Brief"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    erase: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Erasure"];
            };
        };
        responses: {
            /** @description The counts */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EraseResult"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    export: {
        parameters: {
            query?: {
                /** @description The default is `jsonl`. */
                format?: components["schemas"]["ExportFormat"];
                about?: string;
                user_id?: string;
                agent_id?: string;
                run_id?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The memories */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/x-ndjson": string;
                    "text/markdown": string;
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    push_events: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                source: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": unknown;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pushed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    dead_letters: {
        parameters: {
            query?: {
                /** @description The default is 50. */
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                source: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of dead letters */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["DeadLetters"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    push_records: {
        parameters: {
            query?: {
                /** @description `false` if the lines are not in the connector's emit order across topics. They then give no frontier. */
                ordered?: boolean;
            };
            header?: never;
            path: {
                source: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/x-ndjson": string | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pushed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    resync: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                source: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ResyncRequest"] | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Confirmation"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    import: {
        parameters: {
            query?: {
                /** @description The default is `markdown` if the content type says so or the body starts with a heading, and otherwise `jsonl`. */
                format?: components["schemas"]["Format"];
                mode?: components["schemas"]["Mode"];
                dry_run?: boolean;
                /** @description Import the rest of a file that has items which are refused. `left_out` names them. */
                skip_refused?: boolean;
                /** @description A Markdown file's name, for provenance. */
                name?: string;
                about?: string;
                user_id?: string;
                agent_id?: string;
                run_id?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/x-ndjson": string;
                "text/markdown": string;
            };
        };
        responses: {
            /** @description The counts */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ImportResult"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    invalidate: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["InvalidateRequest"];
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Confirmation"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    batch: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["BatchRequest"];
            };
        };
        responses: {
            /** @description An outcome for each lookup */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["BatchResults"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    find: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["FindRequest"];
            };
        };
        responses: {
            /** @description The matches */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FindAnswer"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    lookup: {
        parameters: {
            query?: {
                /** @description The fields to give. The default is all. */
                fields?: string;
                /**
                 * @description Replaces the trust budget. `0s` demands evidence from after the request began.
                 * @example 5s
                 */
                max_age?: string;
                on_stale?: components["schemas"]["OnStale"];
                /** @description Also include this user's memories. */
                user_id?: string;
                /** @description A receipt's token. The answer is at least as new as that write. */
                after?: string;
            };
            header?: never;
            path: {
                type: string;
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The entity, which may be gone */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Answer"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    children: {
        parameters: {
            query?: {
                /** @description Children on a page. The default is 50. */
                limit?: number;
                cursor?: string;
                /**
                 * @description A JSON object. Only the children that have these values are listed and counted.
                 * @example {"status":"open"}
                 */
                where?: string;
                /** @description The fields to give. The default is all. */
                fields?: string;
                /**
                 * @description Replaces the trust budget. `0s` demands evidence from after the request began.
                 * @example 5s
                 */
                max_age?: string;
                on_stale?: components["schemas"]["OnStale"];
                /** @description Also include this user's memories. */
                user_id?: string;
                /** @description A receipt's token. The answer is at least as new as that write. */
                after?: string;
            };
            header?: never;
            path: {
                type: string;
                id: string;
                relation: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of children */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RelationAnswer"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_memories: {
        parameters: {
            query?: {
                /** @description An entity, as `type:id`. */
                about?: string;
                user_id?: string;
                agent_id?: string;
                run_id?: string;
                /** @description Only memories with a dependency on this entity. */
                depends_on?: string;
                /** @description Only memories that mention a value of this entity. */
                mentions?: string;
                /**
                 * @description A JSON object. Each of its values must be the memory's own for that key, or be in its array.
                 * @example {"topic":"billing"}
                 */
                metadata?: string;
                /** @description The default is `active`. */
                state?: "active" | "superseded" | "retracted" | "expired" | "quarantined" | "all";
                /** @description Only the memories that are stale or gone, also those that nobody has read since. The answer then has `total`. */
                freshness?: "stale";
                /** @description What was believed at this time. The verdicts are still today's. */
                as_of?: string;
                /** @description The default is 50. */
                limit?: number;
                cursor?: string;
                /** @example 5s */
                max_age?: string;
                on_stale?: components["schemas"]["OnStale"];
                after?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of memories */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["MemoryPage"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    add_memory: {
        parameters: {
            query?: never;
            header?: {
                /** @description A retry with the same key gets the first receipt */
                "Idempotency-Key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewMemory"];
            };
        };
        responses: {
            /** @description A duplicate */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Saved"];
                };
            };
            /** @description Created */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Saved"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    add_memories: {
        parameters: {
            query?: never;
            header?: {
                /** @description A retry of the same batch gets the first receipts */
                "Idempotency-Key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["MemoryBatch"];
            };
        };
        responses: {
            /** @description An outcome for each memory */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SavedBatch"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    consolidate: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description What it did */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Consolidated"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    extract_memories: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ExtractRequest"];
            };
        };
        responses: {
            /** @description What was saved, and what was not */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Extracted"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    lint: {
        parameters: {
            query?: {
                about?: string;
                user_id?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The remarks */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Lint"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    retract_all: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RetractAllRequest"];
            };
        };
        responses: {
            /** @description The counts */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RetractAllResult"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    search_memories: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SearchRequest"];
            };
        };
        responses: {
            /** @description The hits */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Hits"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_memory: {
        parameters: {
            query?: {
                /**
                 * @description Replaces the trust budget of its dependencies.
                 * @example 5s
                 */
                max_age?: string;
                on_stale?: components["schemas"]["OnStale"];
                after?: string;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The memory */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Memory"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    approve_memory: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Testimony"] | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reviewed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    confirm_memory: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Testimony"] | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reviewed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    dispute_memory: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Testimony"] | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reviewed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    memory_history: {
        parameters: {
            query?: {
                /**
                 * @description Replaces the trust budget of its dependencies.
                 * @example 5s
                 */
                max_age?: string;
                on_stale?: components["schemas"]["OnStale"];
                after?: string;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The chain */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["History"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    retract_memory: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Testimony"] | null;
            };
        };
        responses: {
            /** @description Committed */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reviewed"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    merge: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Merge"];
            };
        };
        responses: {
            /** @description The counts */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["MergeResult"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    status: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The status */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Status"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    create_token: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TokenRequest"];
            };
        };
        responses: {
            /** @description The token */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NewToken"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    verify: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["VerifyRequest"];
            };
        };
        responses: {
            /** @description A verdict for each claim */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VerifyResults"];
                };
            };
            /** @description A problem document that names the cause and the remedy. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
