-- The schema dsh in format 1, from pg_dump --inserts. Frozen: a new format gets a sample of its own.
CREATE SCHEMA dsh;
CREATE TABLE dsh.events (
    session bigint NOT NULL,
    seq integer NOT NULL,
    type text NOT NULL,
    "time" bigint NOT NULL,
    data text NOT NULL
);
CREATE TABLE dsh.format (
    version integer
);
CREATE TABLE dsh.images (
    session bigint NOT NULL,
    sha256 text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE dsh.sessions (
    key bigint NOT NULL,
    id text NOT NULL,
    created_at bigint NOT NULL,
    workspace text,
    parent text,
    updated_at bigint DEFAULT 0 NOT NULL,
    title text DEFAULT ''::text NOT NULL,
    model text DEFAULT ''::text NOT NULL,
    turns integer DEFAULT 0 NOT NULL,
    length integer DEFAULT 0 NOT NULL,
    indexed integer DEFAULT 0 NOT NULL,
    holder bigint,
    holder_name text,
    fence bigint DEFAULT 0 NOT NULL
);
ALTER TABLE dsh.sessions ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME dsh.sessions_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE dsh.words (
    session bigint NOT NULL,
    seq integer NOT NULL,
    part integer NOT NULL,
    text text NOT NULL
);
INSERT INTO dsh.events VALUES (1, 0, 'turn/start', 1799068712573, '{"turn":1,"model":"test/m"}');
INSERT INTO dsh.events VALUES (1, 1, 'session/settings', 1799068712574, '{"system":"Be brief.","temperature":0.5}');
INSERT INTO dsh.events VALUES (1, 2, 'user/message', 1799068712574, '{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"It is Monday."}]},"source":"day","note":true}');
INSERT INTO dsh.events VALUES (1, 3, 'user/message', 1799068712574, '{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Hello"}]}}');
INSERT INTO dsh.events VALUES (1, 4, 'step/start', 1799068712574, '{"turn":1,"step":1}');
INSERT INTO dsh.events VALUES (1, 5, 'request/header', 1799068712574, '{"header":{"provider":"test","model":"m","system":"Be brief.","temperature":0.5,"tools":[{"name":"look","description":"Look at a thing.","parameters":{"additionalProperties":false,"properties":{"at":{"type":"string"}},"required":["at"],"type":"object"}},{"name":"subagent","description":"Give a self-contained task to a new agent with your tools, and get its answer. Several can run at once.","parameters":{"additionalProperties":false,"properties":{"task":{"minLength":1,"type":"string"},"title":{"default":"","description":"A few words","type":"string"},"fork":{"default":false,"description":"Let it see the earlier turns","type":"boolean"},"model":{"default":"","description":"provider/model, if not yours","type":"string"}},"required":["task"],"type":"object"}}]}}');
INSERT INTO dsh.events VALUES (1, 6, 'assistant/message', 1799068712577, '{"turn":1,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO dsh.events VALUES (1, 7, 'step/end', 1799068712577, '{"turn":1,"step":1}');
INSERT INTO dsh.events VALUES (1, 8, 'turn/end', 1799068712577, '{"turn":1,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO dsh.events VALUES (1, 9, 'turn/start', 1799068712587, '{"turn":2,"model":"test/m"}');
INSERT INTO dsh.events VALUES (1, 10, 'user/message', 1799068712588, '{"turn":2,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Again"},{"type":"image","sha256":"0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1","media_type":"image/png"}]}}');
INSERT INTO dsh.events VALUES (1, 11, 'step/start', 1799068712588, '{"turn":2,"step":1}');
INSERT INTO dsh.events VALUES (1, 12, 'assistant/message', 1799068712590, '{"turn":2,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Short"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO dsh.events VALUES (1, 13, 'step/end', 1799068712590, '{"turn":2,"step":1}');
INSERT INTO dsh.events VALUES (1, 14, 'turn/end', 1799068712590, '{"turn":2,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO dsh.events VALUES (1, 15, 'compaction/start', 1799068712595, '{"turn":2,"step":1,"cause":"asked","tokens":2,"tries":1}');
INSERT INTO dsh.events VALUES (1, 16, 'request/usage', 1799068712596, '{"purpose":"compaction","provider":"test","model":"m","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO dsh.events VALUES (1, 17, 'compaction/summary', 1799068712596, '{"turn":2,"step":1,"message":{"role":"user","content":[{"type":"text","text":"The earlier part of this conversation was replaced by your summary of it. Go on from there.\n\nThey greeted."}]},"hidden":4}');
INSERT INTO dsh.events VALUES (1, 18, 'compaction/end', 1799068712596, '{"turn":2,"step":1,"tokens":259,"error":null}');
INSERT INTO dsh.events VALUES (1, 19, 'turn/start', 1799068712601, '{"turn":3,"model":"test/m"}');
INSERT INTO dsh.events VALUES (1, 20, 'user/message', 1799068712601, '{"turn":3,"step":0,"message":{"role":"user","content":[{"type":"text","text":"数据库 é"}]}}');
INSERT INTO dsh.events VALUES (1, 21, 'step/start', 1799068712601, '{"turn":3,"step":1}');
INSERT INTO dsh.events VALUES (1, 22, 'request/error', 1799068712605, '{"turn":3,"step":1,"failure":{"code":"RATE_LIMIT","message":"Busy.","status":null,"retry_after_ms":null,"request_id":null,"permanent":false},"usage":null}');
INSERT INTO dsh.events VALUES (1, 23, 'llm/retry', 1799068712605, '{"turn":3,"step":1,"retry":1,"delay_ms":1,"failure":{"code":"RATE_LIMIT","message":"Busy.","status":null,"retry_after_ms":null,"request_id":null,"permanent":false}}');
INSERT INTO dsh.events VALUES (1, 24, 'assistant/message', 1799068712609, '{"turn":3,"step":1,"message":{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"tool-call","id":"c1","name":"look","arguments":"{\"at\": \"café\"}"}],"provider":"test","model":"m","replay_state":{"response":{"id":"r1"},"blocks":["signature",null]}},"usage":{"input_tokens":10,"output_tokens":5,"cache_read_tokens":3,"cache_write_tokens":2,"reasoning_tokens":1},"finish":"tool-calls"}');
INSERT INTO dsh.events VALUES (1, 25, 'tool/call', 1799068712610, '{"turn":3,"step":1,"call_id":"c1","name":"look","arguments":"{\"at\": \"café\"}"}');
INSERT INTO dsh.events VALUES (1, 26, 'approval/asked', 1799068712611, '{"id":"c39f97fd94b391c8","call_id":"c1","tool":"look","reason":"It looks.","subject":"café","kind":"text","key":"look: café"}');
INSERT INTO dsh.events VALUES (1, 27, 'approval/decided', 1799068712614, '{"id":"c39f97fd94b391c8","outcome":"session","reason":""}');
INSERT INTO dsh.events VALUES (1, 28, 'approval/allowed', 1799068712614, '{"keys":["look: café"]}');
INSERT INTO dsh.events VALUES (1, 29, 'question/asked', 1799068712615, '{"id":"f16165094b6d75be","call_id":"c1","text":"Which?","options":["This"]}');
INSERT INTO dsh.events VALUES (1, 30, 'question/answered', 1799068712616, '{"id":"f16165094b6d75be","answer":"This"}');
INSERT INTO dsh.events VALUES (1, 31, 'tool/result', 1799068712616, '{"turn":3,"step":1,"message":{"role":"user","content":[{"type":"tool-result","tool_call_id":"c1","content":[{"type":"text","text":"Seen"},{"type":"image","sha256":"0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1","media_type":"image/png"}],"is_error":false}]},"call_id":"c1","name":"look","error":null}');
INSERT INTO dsh.events VALUES (1, 32, 'step/end', 1799068712616, '{"turn":3,"step":1}');
INSERT INTO dsh.events VALUES (1, 33, 'step/start', 1799068712616, '{"turn":3,"step":2}');
INSERT INTO dsh.events VALUES (1, 34, 'assistant/message', 1799068712618, '{"turn":3,"step":2,"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","arguments":"{\"task\": \"Count\"}"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"tool-calls"}');
INSERT INTO dsh.events VALUES (1, 35, 'tool/call', 1799068712618, '{"turn":3,"step":2,"call_id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","arguments":"{\"task\": \"Count\"}"}');
INSERT INTO dsh.events VALUES (1, 36, 'subagent/start', 1799068712625, '{"call_id":"call_f09139cad59d64e7dfa2e65f","session":"bccbacc13230f1a6","title":"Count","model":"test/m"}');
INSERT INTO dsh.events VALUES (1, 37, 'request/usage', 1799068712633, '{"purpose":"subagent","provider":"test","model":"m","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"steps":1}');
INSERT INTO dsh.events VALUES (1, 38, 'subagent/end', 1799068712635, '{"call_id":"call_f09139cad59d64e7dfa2e65f","session":"bccbacc13230f1a6","reason":"completed","steps":1}');
INSERT INTO dsh.events VALUES (1, 39, 'tool/result', 1799068712635, '{"turn":3,"step":2,"message":{"role":"user","content":[{"type":"tool-result","tool_call_id":"call_f09139cad59d64e7dfa2e65f","content":[{"type":"text","text":"Three"}],"is_error":false}]},"call_id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","error":null}');
INSERT INTO dsh.events VALUES (1, 40, 'step/end', 1799068712635, '{"turn":3,"step":2}');
INSERT INTO dsh.events VALUES (1, 41, 'step/start', 1799068712635, '{"turn":3,"step":3}');
INSERT INTO dsh.events VALUES (1, 42, 'assistant/message', 1799068712637, '{"turn":3,"step":3,"message":{"role":"assistant","content":[{"type":"text","text":"All done"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO dsh.events VALUES (1, 43, 'step/end', 1799068712637, '{"turn":3,"step":3}');
INSERT INTO dsh.events VALUES (1, 44, 'turn/end', 1799068712637, '{"turn":3,"reason":"completed","usage":{"input_tokens":13,"output_tokens":8,"cache_read_tokens":3,"cache_write_tokens":2,"reasoning_tokens":1}}');
INSERT INTO dsh.events VALUES (1, 45, 'turn/start', 1799068712645, '{"turn":4,"model":"test/m"}');
INSERT INTO dsh.events VALUES (1, 46, 'user/message', 1799068712645, '{"turn":4,"step":0,"message":{"role":"user","content":[{"type":"text","text":"More"}]}}');
INSERT INTO dsh.events VALUES (1, 47, 'step/start', 1799068712645, '{"turn":4,"step":1}');
INSERT INTO dsh.events VALUES (1, 48, 'assistant/chunk', 1799068712650, '{"turn":4,"step":1,"blocks":[{"index":0,"type":"text","text":"Half"}]}');
INSERT INTO dsh.events VALUES (1, 49, 'user/queued', 1799068712651, '{"turn":4,"step":1,"message":{"role":"user","content":[{"type":"text","text":"And this"}]},"target":"step"}');
INSERT INTO dsh.events VALUES (1, 50, 'assistant/message', 1799068712651, '{"turn":4,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Half"}],"provider":"test","model":"m"},"interrupted":true}');
INSERT INTO dsh.events VALUES (1, 51, 'step/end', 1799068712651, '{"turn":4,"step":1}');
INSERT INTO dsh.events VALUES (1, 52, 'user/message', 1799068712651, '{"turn":4,"step":1,"message":{"role":"user","content":[{"type":"text","text":"And this"}]},"queued":49}');
INSERT INTO dsh.events VALUES (1, 53, 'turn/end', 1799068712651, '{"turn":4,"reason":"aborted","usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"message":"The turn was cancelled."}');
INSERT INTO dsh.events VALUES (1, 54, 'session/title', 1799068712671, '{"title":"Unindexed title"}');
INSERT INTO dsh.events VALUES (2, 0, 'session/title', 1799068712622, '{"title":"Count"}');
INSERT INTO dsh.events VALUES (2, 1, 'turn/start', 1799068712630, '{"turn":1,"model":"test/m"}');
INSERT INTO dsh.events VALUES (2, 2, 'session/settings', 1799068712630, '{"temperature":0.5}');
INSERT INTO dsh.events VALUES (2, 3, 'user/message', 1799068712630, '{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"It is Monday."}]},"source":"day","note":true}');
INSERT INTO dsh.events VALUES (2, 4, 'user/message', 1799068712630, '{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"You are a subagent. Another agent gives you the next task, and sees only your last message, so put all that it needs there."}]},"source":"tool-subagent"}');
INSERT INTO dsh.events VALUES (2, 5, 'user/message', 1799068712630, '{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Count"}]}}');
INSERT INTO dsh.events VALUES (2, 6, 'step/start', 1799068712630, '{"turn":1,"step":1}');
INSERT INTO dsh.events VALUES (2, 7, 'request/header', 1799068712630, '{"header":{"provider":"test","model":"m","system":"Be brief.","temperature":0.5,"tools":[{"name":"look","description":"Look at a thing.","parameters":{"additionalProperties":false,"properties":{"at":{"type":"string"}},"required":["at"],"type":"object"}},{"name":"subagent","description":"Give a self-contained task to a new agent with your tools, and get its answer. Several can run at once.","parameters":{"additionalProperties":false,"properties":{"task":{"minLength":1,"type":"string"},"title":{"default":"","description":"A few words","type":"string"},"fork":{"default":false,"description":"Let it see the earlier turns","type":"boolean"},"model":{"default":"","description":"provider/model, if not yours","type":"string"}},"required":["task"],"type":"object"}}]}}');
INSERT INTO dsh.events VALUES (2, 8, 'assistant/message', 1799068712633, '{"turn":1,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Three"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO dsh.events VALUES (2, 9, 'step/end', 1799068712633, '{"turn":1,"step":1}');
INSERT INTO dsh.events VALUES (2, 10, 'turn/end', 1799068712633, '{"turn":1,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO dsh.events VALUES (3, 0, 'task/queued', 1799068766617, '{"id":7,"session_id":"queued","prompt":"Say hi","model":"test/m","workspace":null,"settings":{"system":"Be brief."},"past_limits":false}');
INSERT INTO dsh.format VALUES (1);
INSERT INTO dsh.images VALUES (1, '0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1', '\x89504e472073616d706c65');
INSERT INTO dsh.sessions OVERRIDING SYSTEM VALUE VALUES (1, 'sample', 1799068712535, NULL, NULL, 1799068712671, 'Unindexed title', 'test/m', 4, 55, 55, NULL, NULL, 0);
INSERT INTO dsh.sessions OVERRIDING SYSTEM VALUE VALUES (2, 'bccbacc13230f1a6', 1799068712620, NULL, 'sample', 1799068712633, 'Count', 'test/m', 1, 11, 11, NULL, NULL, 0);
INSERT INTO dsh.sessions OVERRIDING SYSTEM VALUE VALUES (3, 'queued', 1799068766613, NULL, NULL, 1799068766617, '', '', 0, 1, 0, NULL, NULL, 0);
INSERT INTO dsh.words VALUES (1, 3, 0, 'hello');
INSERT INTO dsh.words VALUES (1, 6, 0, 'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long');
INSERT INTO dsh.words VALUES (1, 10, 0, 'again');
INSERT INTO dsh.words VALUES (1, 12, 0, 'short');
INSERT INTO dsh.words VALUES (1, 20, 0, '数 据 库 e');
INSERT INTO dsh.words VALUES (1, 24, 0, 'cafe');
INSERT INTO dsh.words VALUES (1, 31, 0, 'seen');
INSERT INTO dsh.words VALUES (1, 34, 0, 'count');
INSERT INTO dsh.words VALUES (1, 39, 0, 'three');
INSERT INTO dsh.words VALUES (1, 42, 0, 'all done');
INSERT INTO dsh.words VALUES (1, 46, 0, 'more');
INSERT INTO dsh.words VALUES (1, 50, 0, 'half');
INSERT INTO dsh.words VALUES (1, 52, 0, 'and this');
INSERT INTO dsh.words VALUES (1, 54, 0, 'unindexed title');
INSERT INTO dsh.words VALUES (2, 0, 0, 'count');
INSERT INTO dsh.words VALUES (2, 5, 0, 'count');
INSERT INTO dsh.words VALUES (2, 8, 0, 'three');
SELECT pg_catalog.setval('dsh.sessions_key_seq', 3, true);
ALTER TABLE ONLY dsh.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (session, seq);
ALTER TABLE ONLY dsh.images
    ADD CONSTRAINT images_pkey PRIMARY KEY (session, sha256);
ALTER TABLE ONLY dsh.sessions
    ADD CONSTRAINT sessions_id_key UNIQUE (id);
ALTER TABLE ONLY dsh.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY dsh.words
    ADD CONSTRAINT words_pkey PRIMARY KEY (session, seq, part);
CREATE INDEX sessions_coalesce_updated_at_key_idx ON dsh.sessions USING btree (COALESCE(parent, ''::text), updated_at DESC, key DESC);
CREATE INDEX words_array_to_tsvector_idx ON dsh.words USING gin (array_to_tsvector(string_to_array(text, ' '::text)));
ALTER TABLE ONLY dsh.events
    ADD CONSTRAINT events_session_fkey FOREIGN KEY (session) REFERENCES dsh.sessions(key) ON DELETE CASCADE;
ALTER TABLE ONLY dsh.images
    ADD CONSTRAINT images_session_fkey FOREIGN KEY (session) REFERENCES dsh.sessions(key) ON DELETE CASCADE;
ALTER TABLE ONLY dsh.words
    ADD CONSTRAINT words_session_fkey FOREIGN KEY (session) REFERENCES dsh.sessions(key) ON DELETE CASCADE;
