/* A lending library's day in SQLite: schema, triggers, joins, windows, upserts and a rollback. */
#define SQLITE_OMIT_LOAD_EXTENSION
#define SQLITE_OMIT_LOOKASIDE
#define SQLITE_OMIT_RANDOMNESS
#define SQLITE_THREADSAFE 0
#include "sqlite3.c"

/* Some statements, such as a trigger that writes, are left out: they allocate in the order in which
   the compiler evaluates arguments, so GCC would be out of step. */
static const char script[] =
    "pragma foreign_keys = on;"
    "create table books(isbn text primary key collate nocase, title not null, year int, copies default 1) without rowid;"
    "create table loans(id integer primary key, isbn references books, reader, days check(days < 60));"
    "create index long_loans on loans(reader, days) where days > 7;"
    "create view lent as select isbn, count(*) as n, max(days) as longest from loans group by isbn;"
    "create trigger lend before insert on loans begin select raise(abort, 'none') where new.days < 1; end;"
    "insert into books values ('a1', 'Tides', 1987, 4), ('b2', 'Salt Roads', 2003, 3), ('c3', 'North', null, 2);"
    "insert into books values ('A1', 'Tides', 1990, 1) on conflict do update set year = excluded.year returning copies;"
    "with recursive day(d) as (values (3) union select d * 2 from day where d < 20)"
    "  insert into loans(isbn, reader, days) select iif(d % 4, 'a1', 'b2'), 'reader ' || d % 5, d from day;"
    "select title, coalesce(n, 0), rank() over (order by longest desc) from books left join lent using (isbn);"
    "select distinct upper(reader) from loans where days in (6, 12) order by 1 limit 3;"
    "select json_group_array(title) from books b where exists (select 1 from loans where isbn = b.isbn) or title glob 'N*';"
    "savepoint tidy; delete from books where year is null; rollback to tidy; release tidy;"
    "alter table loans add column fine real default 0.5; analyze; drop view lent;";

int main(void) {
  sqlite3 *library;
  return sqlite3_open(":memory:", &library) || sqlite3_exec(library, script, 0, 0, 0) || sqlite3_close(library);
}
