-- A sessions.db in format 1. Frozen: a new format gets a sample of its own.
PRAGMA application_id = 1685284976;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions,
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    time INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, seq)
);
INSERT INTO "events" VALUES(1,0,'turn/start',1799068712573,'{"turn":1,"model":"test/m"}');
INSERT INTO "events" VALUES(1,1,'session/settings',1799068712574,'{"system":"Be brief.","temperature":0.5}');
INSERT INTO "events" VALUES(1,2,'user/message',1799068712574,'{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"It is Monday."}]},"source":"day","note":true}');
INSERT INTO "events" VALUES(1,3,'user/message',1799068712574,'{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Hello"}]}}');
INSERT INTO "events" VALUES(1,4,'step/start',1799068712574,'{"turn":1,"step":1}');
INSERT INTO "events" VALUES(1,5,'request/header',1799068712574,'{"header":{"provider":"test","model":"m","system":"Be brief.","temperature":0.5,"tools":[{"name":"look","description":"Look at a thing.","parameters":{"additionalProperties":false,"properties":{"at":{"type":"string"}},"required":["at"],"type":"object"}},{"name":"subagent","description":"Give a self-contained task to a new agent with your tools, and get its answer. Several can run at once.","parameters":{"additionalProperties":false,"properties":{"task":{"minLength":1,"type":"string"},"title":{"default":"","description":"A few words","type":"string"},"fork":{"default":false,"description":"Let it see the earlier turns","type":"boolean"},"model":{"default":"","description":"provider/model, if not yours","type":"string"}},"required":["task"],"type":"object"}}]}}');
INSERT INTO "events" VALUES(1,6,'assistant/message',1799068712577,'{"turn":1,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO "events" VALUES(1,7,'step/end',1799068712577,'{"turn":1,"step":1}');
INSERT INTO "events" VALUES(1,8,'turn/end',1799068712577,'{"turn":1,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO "events" VALUES(1,9,'turn/start',1799068712587,'{"turn":2,"model":"test/m"}');
INSERT INTO "events" VALUES(1,10,'user/message',1799068712588,'{"turn":2,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Again"},{"type":"image","sha256":"0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1","media_type":"image/png"}]}}');
INSERT INTO "events" VALUES(1,11,'step/start',1799068712588,'{"turn":2,"step":1}');
INSERT INTO "events" VALUES(1,12,'assistant/message',1799068712590,'{"turn":2,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Short"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO "events" VALUES(1,13,'step/end',1799068712590,'{"turn":2,"step":1}');
INSERT INTO "events" VALUES(1,14,'turn/end',1799068712590,'{"turn":2,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO "events" VALUES(1,15,'compaction/start',1799068712595,'{"turn":2,"step":1,"cause":"asked","tokens":2,"tries":1}');
INSERT INTO "events" VALUES(1,16,'request/usage',1799068712596,'{"purpose":"compaction","provider":"test","model":"m","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO "events" VALUES(1,17,'compaction/summary',1799068712596,'{"turn":2,"step":1,"message":{"role":"user","content":[{"type":"text","text":"The earlier part of this conversation was replaced by your summary of it. Go on from there.\n\nThey greeted."}]},"hidden":4}');
INSERT INTO "events" VALUES(1,18,'compaction/end',1799068712596,'{"turn":2,"step":1,"tokens":259,"error":null}');
INSERT INTO "events" VALUES(1,19,'turn/start',1799068712601,'{"turn":3,"model":"test/m"}');
INSERT INTO "events" VALUES(1,20,'user/message',1799068712601,'{"turn":3,"step":0,"message":{"role":"user","content":[{"type":"text","text":"数据库 é"}]}}');
INSERT INTO "events" VALUES(1,21,'step/start',1799068712601,'{"turn":3,"step":1}');
INSERT INTO "events" VALUES(1,22,'request/error',1799068712605,'{"turn":3,"step":1,"failure":{"code":"RATE_LIMIT","message":"Busy.","status":null,"retry_after_ms":null,"request_id":null,"permanent":false},"usage":null}');
INSERT INTO "events" VALUES(1,23,'llm/retry',1799068712605,'{"turn":3,"step":1,"retry":1,"delay_ms":1,"failure":{"code":"RATE_LIMIT","message":"Busy.","status":null,"retry_after_ms":null,"request_id":null,"permanent":false}}');
INSERT INTO "events" VALUES(1,24,'assistant/message',1799068712609,'{"turn":3,"step":1,"message":{"role":"assistant","content":[{"type":"reasoning","text":"Look first."},{"type":"tool-call","id":"c1","name":"look","arguments":"{\"at\": \"café\"}"}],"provider":"test","model":"m","replay_state":{"response":{"id":"r1"},"blocks":["signature",null]}},"usage":{"input_tokens":10,"output_tokens":5,"cache_read_tokens":3,"cache_write_tokens":2,"reasoning_tokens":1},"finish":"tool-calls"}');
INSERT INTO "events" VALUES(1,25,'tool/call',1799068712610,'{"turn":3,"step":1,"call_id":"c1","name":"look","arguments":"{\"at\": \"café\"}"}');
INSERT INTO "events" VALUES(1,26,'approval/asked',1799068712611,'{"id":"c39f97fd94b391c8","call_id":"c1","tool":"look","reason":"It looks.","subject":"café","kind":"text","key":"look: café"}');
INSERT INTO "events" VALUES(1,27,'approval/decided',1799068712614,'{"id":"c39f97fd94b391c8","outcome":"session","reason":""}');
INSERT INTO "events" VALUES(1,28,'approval/allowed',1799068712614,'{"keys":["look: café"]}');
INSERT INTO "events" VALUES(1,29,'question/asked',1799068712615,'{"id":"f16165094b6d75be","call_id":"c1","text":"Which?","options":["This"]}');
INSERT INTO "events" VALUES(1,30,'question/answered',1799068712616,'{"id":"f16165094b6d75be","answer":"This"}');
INSERT INTO "events" VALUES(1,31,'tool/result',1799068712616,'{"turn":3,"step":1,"message":{"role":"user","content":[{"type":"tool-result","tool_call_id":"c1","content":[{"type":"text","text":"Seen"},{"type":"image","sha256":"0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1","media_type":"image/png"}],"is_error":false}]},"call_id":"c1","name":"look","error":null}');
INSERT INTO "events" VALUES(1,32,'step/end',1799068712616,'{"turn":3,"step":1}');
INSERT INTO "events" VALUES(1,33,'step/start',1799068712616,'{"turn":3,"step":2}');
INSERT INTO "events" VALUES(1,34,'assistant/message',1799068712618,'{"turn":3,"step":2,"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","arguments":"{\"task\": \"Count\"}"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"tool-calls"}');
INSERT INTO "events" VALUES(1,35,'tool/call',1799068712618,'{"turn":3,"step":2,"call_id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","arguments":"{\"task\": \"Count\"}"}');
INSERT INTO "events" VALUES(2,0,'session/title',1799068712622,'{"title":"Count"}');
INSERT INTO "events" VALUES(1,36,'subagent/start',1799068712625,'{"call_id":"call_f09139cad59d64e7dfa2e65f","session":"bccbacc13230f1a6","title":"Count","model":"test/m"}');
INSERT INTO "events" VALUES(2,1,'turn/start',1799068712630,'{"turn":1,"model":"test/m"}');
INSERT INTO "events" VALUES(2,2,'session/settings',1799068712630,'{"temperature":0.5}');
INSERT INTO "events" VALUES(2,3,'user/message',1799068712630,'{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"It is Monday."}]},"source":"day","note":true}');
INSERT INTO "events" VALUES(2,4,'user/message',1799068712630,'{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"You are a subagent. Another agent gives you the next task, and sees only your last message, so put all that it needs there."}]},"source":"tool-subagent"}');
INSERT INTO "events" VALUES(2,5,'user/message',1799068712630,'{"turn":1,"step":0,"message":{"role":"user","content":[{"type":"text","text":"Count"}]}}');
INSERT INTO "events" VALUES(2,6,'step/start',1799068712630,'{"turn":1,"step":1}');
INSERT INTO "events" VALUES(2,7,'request/header',1799068712630,'{"header":{"provider":"test","model":"m","system":"Be brief.","temperature":0.5,"tools":[{"name":"look","description":"Look at a thing.","parameters":{"additionalProperties":false,"properties":{"at":{"type":"string"}},"required":["at"],"type":"object"}},{"name":"subagent","description":"Give a self-contained task to a new agent with your tools, and get its answer. Several can run at once.","parameters":{"additionalProperties":false,"properties":{"task":{"minLength":1,"type":"string"},"title":{"default":"","description":"A few words","type":"string"},"fork":{"default":false,"description":"Let it see the earlier turns","type":"boolean"},"model":{"default":"","description":"provider/model, if not yours","type":"string"}},"required":["task"],"type":"object"}}]}}');
INSERT INTO "events" VALUES(2,8,'assistant/message',1799068712633,'{"turn":1,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Three"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO "events" VALUES(2,9,'step/end',1799068712633,'{"turn":1,"step":1}');
INSERT INTO "events" VALUES(2,10,'turn/end',1799068712633,'{"turn":1,"reason":"completed","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}');
INSERT INTO "events" VALUES(1,37,'request/usage',1799068712633,'{"purpose":"subagent","provider":"test","model":"m","usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"steps":1}');
INSERT INTO "events" VALUES(1,38,'subagent/end',1799068712635,'{"call_id":"call_f09139cad59d64e7dfa2e65f","session":"bccbacc13230f1a6","reason":"completed","steps":1}');
INSERT INTO "events" VALUES(1,39,'tool/result',1799068712635,'{"turn":3,"step":2,"message":{"role":"user","content":[{"type":"tool-result","tool_call_id":"call_f09139cad59d64e7dfa2e65f","content":[{"type":"text","text":"Three"}],"is_error":false}]},"call_id":"call_f09139cad59d64e7dfa2e65f","name":"subagent","error":null}');
INSERT INTO "events" VALUES(1,40,'step/end',1799068712635,'{"turn":3,"step":2}');
INSERT INTO "events" VALUES(1,41,'step/start',1799068712635,'{"turn":3,"step":3}');
INSERT INTO "events" VALUES(1,42,'assistant/message',1799068712637,'{"turn":3,"step":3,"message":{"role":"assistant","content":[{"type":"text","text":"All done"}],"provider":"test","model":"m"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"finish":"stop"}');
INSERT INTO "events" VALUES(1,43,'step/end',1799068712637,'{"turn":3,"step":3}');
INSERT INTO "events" VALUES(1,44,'turn/end',1799068712637,'{"turn":3,"reason":"completed","usage":{"input_tokens":13,"output_tokens":8,"cache_read_tokens":3,"cache_write_tokens":2,"reasoning_tokens":1}}');
INSERT INTO "events" VALUES(1,45,'turn/start',1799068712645,'{"turn":4,"model":"test/m"}');
INSERT INTO "events" VALUES(1,46,'user/message',1799068712645,'{"turn":4,"step":0,"message":{"role":"user","content":[{"type":"text","text":"More"}]}}');
INSERT INTO "events" VALUES(1,47,'step/start',1799068712645,'{"turn":4,"step":1}');
INSERT INTO "events" VALUES(1,48,'assistant/chunk',1799068712650,'{"turn":4,"step":1,"blocks":[{"index":0,"type":"text","text":"Half"}]}');
INSERT INTO "events" VALUES(1,49,'user/queued',1799068712651,'{"turn":4,"step":1,"message":{"role":"user","content":[{"type":"text","text":"And this"}]},"target":"step"}');
INSERT INTO "events" VALUES(1,50,'assistant/message',1799068712651,'{"turn":4,"step":1,"message":{"role":"assistant","content":[{"type":"text","text":"Half"}],"provider":"test","model":"m"},"interrupted":true}');
INSERT INTO "events" VALUES(1,51,'step/end',1799068712651,'{"turn":4,"step":1}');
INSERT INTO "events" VALUES(1,52,'user/message',1799068712651,'{"turn":4,"step":1,"message":{"role":"user","content":[{"type":"text","text":"And this"}]},"queued":49}');
INSERT INTO "events" VALUES(1,53,'turn/end',1799068712651,'{"turn":4,"reason":"aborted","usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"message":"The turn was cancelled."}');
INSERT INTO "events" VALUES(1,54,'session/title',1799068712671,'{"title":"Unindexed title"}');
CREATE TABLE images (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "images" VALUES('0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1',X'89504E472073616D706C65');
CREATE TABLE session_images (
    session INTEGER NOT NULL REFERENCES sessions,
    sha256 TEXT NOT NULL REFERENCES images,
    PRIMARY KEY (session, sha256)
);
INSERT INTO "session_images" VALUES(1,'0c63740cc33dec22ab1e5884c48f681215b57d702f8f9d25762cf5aefa4721c1');
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    workspace TEXT,
    parent TEXT,
    updated_at INTEGER NOT NULL DEFAULT 0,
    title TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT '',
    turns INTEGER NOT NULL DEFAULT 0,
    length INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
    holder TEXT
);
INSERT INTO "sessions" VALUES(1,'sample',1799068712535,NULL,NULL,1799068712671,'Unindexed title','test/m',4,55,54,NULL);
INSERT INTO "sessions" VALUES(2,'bccbacc13230f1a6',1799068712620,NULL,'sample',1799068712633,'Count','test/m',1,11,11,NULL);
CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'ascii', columnsize = 0);
INSERT INTO words (rowid, text) VALUES(4294967299,'hello');
INSERT INTO words (rowid, text) VALUES(4294967302,'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ');
INSERT INTO words (rowid, text) VALUES(4294967306,'again');
INSERT INTO words (rowid, text) VALUES(4294967308,'short');
INSERT INTO words (rowid, text) VALUES(4294967316,' 数  据  库  e');
INSERT INTO words (rowid, text) VALUES(4294967320,'cafe');
INSERT INTO words (rowid, text) VALUES(4294967327,'seen');
INSERT INTO words (rowid, text) VALUES(4294967330,'count');
INSERT INTO words (rowid, text) VALUES(4294967335,'three');
INSERT INTO words (rowid, text) VALUES(4294967338,'all done');
INSERT INTO words (rowid, text) VALUES(4294967342,'more');
INSERT INTO words (rowid, text) VALUES(4294967346,'half');
INSERT INTO words (rowid, text) VALUES(4294967348,'and this');
INSERT INTO words (rowid, text) VALUES(8589934592,'count');
INSERT INTO words (rowid, text) VALUES(8589934597,'count');
INSERT INTO words (rowid, text) VALUES(8589934600,'three');
COMMIT;
