-- About a second of work for sqlite3: fill a table, index it, and print part of it.
create table words(id integer primary key, word text, weight real);

with recursive counter(id) as (select 1 union all select id + 1 from counter where id < 400000)
insert into words select id, hex(randomblob(16)), random() from counter;

create index by_word on words(word);

select * from words order by word limit 100000;
