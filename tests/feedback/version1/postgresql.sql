CREATE TABLE public.audits (
    id text NOT NULL COLLATE pg_catalog."C",
    hour integer NOT NULL,
    model text NOT NULL,
    withheld boolean NOT NULL,
    wanted boolean
);
CREATE TABLE public.facts (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.feedback (
    host text NOT NULL,
    verdict text NOT NULL,
    label text NOT NULL,
    labels bigint NOT NULL
);
CREATE TABLE public.fleet (
    slot integer NOT NULL,
    model text NOT NULL,
    pinned boolean NOT NULL,
    trained double precision NOT NULL,
    reason text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.mail (
    message bytea NOT NULL,
    "time" double precision NOT NULL,
    raw bytea NOT NULL
);
CREATE TABLE public.reports (
    reporter text NOT NULL,
    claimed_id text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    message bytea NOT NULL,
    spam boolean NOT NULL,
    "time" double precision NOT NULL,
    audited boolean NOT NULL,
    flagged boolean,
    model text,
    hour integer
);
CREATE TABLE public.tallies (
    hour integer NOT NULL,
    model text NOT NULL,
    spam boolean NOT NULL,
    action text NOT NULL,
    withheld boolean NOT NULL,
    messages bigint NOT NULL
);
CREATE TABLE public.verdicts (
    id text NOT NULL COLLATE pg_catalog."C",
    queue_id text NOT NULL,
    "time" double precision NOT NULL,
    score double precision NOT NULL,
    spam boolean NOT NULL,
    action text NOT NULL,
    model text NOT NULL,
    digest bytea NOT NULL,
    audit_probability double precision NOT NULL,
    audit_rank double precision
);
INSERT INTO public.audits VALUES ('06b2b4d4485c924c3597164c4a6058a0', 499444, 'm1', false, NULL);
INSERT INTO public.facts VALUES ('id', 'fb92bc2b');
INSERT INTO public.facts VALUES ('key', '61206b6579207468617420677561726473206f6e6c7920746869732074657374');
INSERT INTO public.facts VALUES ('version', '1');
INSERT INTO public.feedback VALUES ('f73f33d30b7d84f4', 'spam', 'ham', 1);
INSERT INTO public.feedback VALUES ('f73f33d30b7d84f4', 'unmatched', 'spam', 1);
INSERT INTO public.mail VALUES ('\x4ca91ba467057ba1a2541ed7812502bb', 1798000000, '\x582d42616c65656e2d49643a2030366232623464343438356339323463333539373136346334613630353861300a46726f6d3a20616e6e406578616d706c652e6f72670a546f3a20626f62406578616d706c652e746573740a5375626a6563743a204d696e757465730a0a6c756e63680a');
INSERT INTO public.mail VALUES ('\x906591576bfa159ce60f6f8620996141', 1798000000, '\x46726f6d3a20616e6e406578616d706c652e6f72670a546f3a20626f62406578616d706c652e746573740a5375626a6563743a204d696e757465730a0a6e6f2069640a');
INSERT INTO public.reports VALUES ('ann', '06b2b4d4485c924c3597164c4a6058a0', '\xbb223787391a1287219cf20c0f52852c', '\x4ca91ba467057ba1a2541ed7812502bb', false, 1798000000, false, true, 'm1', 499444);
INSERT INTO public.reports VALUES ('ann', '', '\x906591576bfa159ce60f6f8620996141', '\x906591576bfa159ce60f6f8620996141', true, 1798000000, false, NULL, NULL, NULL);
INSERT INTO public.tallies VALUES (499444, 'm1', false, 'accept', false, 8);
INSERT INTO public.tallies VALUES (499444, 'm1', true, 'tag', false, 1);
INSERT INTO public.verdicts VALUES ('06b2b4d44f5b165224a58b791df6af1d', 'Q0', 1797999940, -3, false, 'accept', 'm1', '\x589109c198b9d62502ed7ad80b697074', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d44303e61cdc4bb86c3d1c4271', 'Q1', 1797999940, -3, false, 'accept', 'm1', '\x24c8f65a6c81e762d7c9660fabdfc071', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d443c344c4189eb2f1e7bd5d47', 'Q2', 1797999940, -3, false, 'accept', 'm1', '\xa9cd6eac5b35e0966f57711496b3380a', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d44446fcec2a3d811736110e57', 'Q3', 1797999940, -3, false, 'accept', 'm1', '\x6739f6a24e2d3bc316141aac1f228755', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d441bcccea696762e6116c6e9c', 'Q4', 1797999940, -3, false, 'accept', 'm1', '\xa3a6a1930413d9e6fd46bc6f5e48a06e', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d442d99bf358c2e0718822ce47', 'Q5', 1797999940, -3, false, 'accept', 'm1', '\x523793169868ad2172caa65efdd95298', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d44a8c74107e66cb0e4b2b3f4d', 'Q6', 1797999940, -3, false, 'accept', 'm1', '\x0103edb6a51c5990dad7ddcc0cafb139', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d448d82ca6386d2c96e760e819', 'Q7', 1797999940, -3, false, 'accept', 'm1', '\x2696c49bc897c631940a0b1134805574', 0, NULL);
INSERT INTO public.verdicts VALUES ('06b2b4d4485c924c3597164c4a6058a0', 'Q0', 1797999940, 9, true, 'tag', 'm1', '\xbb223787391a1287219cf20c0f52852c', 1, 0.5226004578520979);
ALTER TABLE ONLY public.audits
    ADD CONSTRAINT audits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY (host, verdict, label);
ALTER TABLE ONLY public.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.mail
    ADD CONSTRAINT mail_pkey PRIMARY KEY (message);
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_pkey PRIMARY KEY (reporter, claimed_id, digest);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (hour, model, spam, action, withheld);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (id);
CREATE INDEX ix_mail_time ON public.mail USING btree ("time");
CREATE INDEX ix_reports_hour ON public.reports USING btree (hour);
CREATE INDEX ix_reports_time ON public.reports USING btree ("time");
CREATE INDEX verdicts_to_audit ON public.verdicts USING btree (audit_rank) WHERE (audit_rank < (0.001)::double precision);
