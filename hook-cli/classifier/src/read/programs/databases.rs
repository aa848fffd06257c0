//! Database clients, and the migration tools of ORMs.

use approvald_schema::effect::Hazard::{Destroy, Publish, Secret};
use approvald_schema::effect::Writing;

use super::migrations::{migrate, push_schema};
use super::table::Does::{Act, Code, Inert, Opaque};
use super::table::{Program, act, on, program};
use crate::read::args::{Args, is_any};
use crate::read::code::sql;
use crate::read::holes::brief;
use crate::read::run::{Language, Run};

const WIPES: &str = "wipes the database";
const RESTORES: &str = "drops what the database holds, to restore a dump";
const ROLLS_BACK: &str = "rolls migrations back, which drops what they made";

pub const PROGRAMS: &[Program] = &[
    program(
        "psql pgcli",
        Code(|run, args| client(run, &args.values("-c|--command"), &args.values("-f|--file"))),
    )
    .options("-c|--command= -f|--file= -h= -p= -U= -d= -v= -o|--output=> -F= -P=")
    .stops(
        "psql -c 'TRUNCATE orders' ;; psql -Atc 'select 1; drop schema public cascade' ;; echo 'DROP TABLE a;' > \
         /tmp/d.sql; psql -f /tmp/d.sql ;; psql -c 'UPDATE users SET admin = true' ;; psql -c 'alter table a drop \
         column b' ;; psql -c 'delete from a where true'",
    )
    .passes(
        "psql -c \"select 'drop table a'\" ;; psql -c '\\dt' ;; psql -c 'explain delete from a' ;; psql -c 'update a \
         set b = 1 where id = 2' ;; psql -c '-- drop table a' ;; psql -c 'delete from a where id = 7'",
    ),
    program(
        "mysql mariadb mycli cqlsh cockroach spark-sql hive beeline",
        Code(|run, args| client(run, &args.values("-e|--execute"), &args.values("--file"))),
    )
    .options("-e|--execute= -h= -u= -P= -D= -p?")
    .stops("mysql -uroot -psecret -e 'DROP DATABASE shop' ;; mysql shop <<< 'truncate orders'")
    .passes("mysql -e 'show tables'"),
    program(
        "sqlcmd clickhouse-client clickhouse snowsql snow trino usql sqlplus",
        Code(|run, args| client(run, &args.values("-Q|-q|--query|--execute|-c"), &args.values("-i|-f"))),
    )
    .options("-Q|-q|--query|--execute|-c= -i|-f= -S= -U= -P= -d=")
    .stops("sqlcmd -S db -Q 'DROP TABLE a' ;; clickhouse-client --query 'truncate table a'")
    .passes("clickhouse-client -q 'select 1'"),
    program("cypher-shell", Code(|run, args| client(run, &args.operands, &args.values("-f|--file"))))
        .options("-f|--file= -a= -u= -p= -d=")
        .stops("cypher-shell 'MATCH (n) DETACH DELETE n'")
        .passes("cypher-shell 'MATCH (n) RETURN count(n)'"),
    program("sqlite3 sqlite duckdb litecli", Code(sqlite))
        .options("words -cmd|-c= -init= -separator= -nullvalue= -newline=")
        .stops(
            "sqlite3 shop.db 'DROP TABLE orders' ;; sqlite3 ~/.approvald/approvald.db .dump ;; sqlite3 a.db '.shell \
             git clean -fd' ;; sqlite3 ~/Documents/a.db 'insert into a values (1)'",
        )
        .passes(
            "sqlite3 shop.db .tables ;; sqlite3 :memory: 'drop table a' ;; sqlite3 /tmp/t.db 'delete from a' ;; \
             sqlite3 ~/Documents/a.db 'select 1'",
        ),
    program("dropdb dropuser pg_dropcluster", Act(Destroy, "drops {} from the database server"))
        .options("-h= -p= -U=")
        .stops("dropdb --if-exists shop")
        .passes("dropdb --help"),
    program("pg_restore", Opaque)
        .options("-d= -h= -U= -f=>")
        .rules(&[act("-c|--clean", Destroy, RESTORES)])
        .stops("pg_restore --clean -d shop a.dump")
        .passes("pg_restore -l a.dump"),
    program("mongorestore mongoimport", Opaque)
        .rules(&[act("--drop", Destroy, RESTORES)])
        .stops("mongorestore --drop dump")
        .passes("mongoimport -c orders a.json"),
    program("pg_dump pg_dumpall mysqldump", Inert)
        .options("-f|--file|--result-file=> -h= -U= -d= -p?")
        .stops("pg_dump -f ~/.bashrc")
        .passes("pg_dump --clean shop > /tmp/shop.sql"),
    program("mysqladmin", Inert)
        .rules(&[act("?drop|shutdown|password", Destroy, "drops a database, or stops or locks its server")])
        .stops("mysqladmin -f drop shop")
        .passes("mysqladmin ping"),
    program("redis-cli valkey-cli keydb-cli", Code(redis))
        .options("-h= -p= -a= -n= -u= --pattern= --user=")
        .stops(
            "redis-cli -h cache FLUSHALL ;; echo flushdb | redis-cli ;; redis-cli --scan | xargs redis-cli del ;; \
             redis-cli config set dir /etc",
        )
        .passes("redis-cli get flushall ;; redis-cli ping"),
    program("mongosh mongo", Code(mongo))
        .options("--eval= -u= -p= --host= -f|--file=")
        .stops("mongosh shop --eval 'db.dropDatabase()' ;; mongosh --eval 'db.users.deleteMany({})'")
        .passes("mongosh --eval 'db.users.find({a: \"drop\"})'"),
    program("kafka-topics kafka-topics.sh kafka-consumer-groups kafka-consumer-groups.sh rabbitmqctl etcdctl \
     influx consul nats", Inert)
        .rules(&[
            act("--delete|--execute", Destroy, "deletes a topic's messages, or its readers' place in them"),
            act("?del|delete|delete_*|purge|purge_queue|reset|force_reset", Destroy, "deletes stored data"),
        ])
        .stops("kafka-topics.sh --delete --topic orders ;; etcdctl del --prefix / ;; rabbitmqctl purge_queue jobs")
        .passes("kafka-topics --list"),
    program("celery", Opaque)
        .rules(&[act("?purge", Destroy, "deletes the tasks that are waiting")])
        .stops("celery -A shop purge -f")
        .passes("celery -A shop worker"),
    program("prisma drizzle-kit", Opaque)
        .options("--schema= --file= --url=")
        .rules(&[
            act("migrate reset", Destroy, WIPES),
            act(
                "?push|push:* --force-reset|--accept-data-loss|--force",
                Destroy,
                "changes the schema even if that loses data",
            ),
            act("migrate deploy", Publish, "applies migrations to a live database"),
            act("drop", Destroy, "drops a migration"),
            on("db execute", Code(|run, args| client(run, &[], &args.values("--file")))),
            on("--help|-h|--create-only|--dry-run", Opaque),
            on("?push|push:*", Code(push_schema)),
            on("migrate !?status|diff", Code(migrate)),
        ])
        .stops("npx prisma migrate reset --force ;; prisma db push --accept-data-loss ;; drizzle-kit push --force")
        .passes("prisma migrate dev ;; prisma db push ;; prisma migrate status"),
    program("rails rake", Opaque)
        .options("-e|--environment=")
        .rules(&[
            on("-T|--tasks|-D|--describe|-n", Opaque),
            act(
                "?db:drop*|db:reset*|db:purge*|db:schema:load|db:structure:load|db:migrate:reset|db:truncate_all|db:\
                 seed:replant|db:setup",
                Destroy,
                WIPES,
            ),
            act("?db:rollback|db:migrate:down|db:migrate:redo|VERSION=0", Destroy, ROLLS_BACK),
            on("runner|r|console|c", Code(|run, args| console(run, args, Language::Ruby))),
            on("dbconsole|db", Code(|run, _| client(run, &[], &[]))),
            act("credentials:show|credentials:edit", Secret, "prints the application's credentials"),
            act("release", Publish, "publishes the gem"),
            on("?db:migrate|db:migrate:up|db:prepare", Code(migrate)),
        ])
        .stops("bin/rails db:drop db:create ;; RAILS_ENV=production rake db:reset ;; rails runner 'User.delete_all'")
        .passes("rails db:migrate ;; rails destroy model Draft"),
    program("manage.py django-admin django", Opaque)
        .options("-c|--command= --settings= --database=")
        .rules(&[
            act("flush|reset_db|reset_schema", Destroy, WIPES),
            act("migrate * zero", Destroy, ROLLS_BACK),
            on("migrate !--plan|--check|--help", Code(migrate)),
            on("shell|shell_plus", Code(|run, args| console(run, args, Language::Python))),
            on("dbshell", Code(|run, args| client(run, args.from(0), &[]))),
        ])
        .stops(
            "./manage.py flush ;; python manage.py migrate shop zero ;; python manage.py shell -c \
             'User.objects.all().delete()'",
        )
        .passes("python manage.py migrate ;; python manage.py sqlflush"),
    program("artisan ace console symfony", Opaque)
        .options("--execute= --env=")
        .rules(&[
            act(
                "?migrate:fresh|migrate:refresh|migrate:reset|db:wipe|migration:fresh|migration:reset|\
                 doctrine:*:drop|doctrine:fixtures:load",
                Destroy,
                WIPES,
            ),
            act("migrate:rollback|migration:rollback", Destroy, ROLLS_BACK),
            on("migrate|migration:run|doctrine:migrations:migrate|doctrine:schema:update !--pretend|--dry-run|--help", Code(migrate)),
            on("tinker", Code(|run, args| console(run, args, Language::Perl))),
            on("key:generate !--show", Code(|run, _| run.write(".env", Writing::Modify))),
        ])
        .stops("php artisan db:wipe ;; php bin/console doctrine:database:drop --force")
        .passes("php artisan migrate"),
    program(
        "alembic flask flyway liquibase knex sequelize sequelize-cli typeorm typeorm-ts-node-commonjs \
         typeorm-ts-node-esm mikro-orm diesel sqlx dbmate goose migrate atlas sea-orm-cli wp sqitch",
        Opaque,
    )
    .options("--env=")
    .rules(&[
        on("--sql", Opaque),
        on("db query", Code(|run, args| client(run, &args.operands, &[]))),
        on("create|new|revision|migrate:make|migration:generate|migration:create", Opaque),
        act(
            "?clean|empty|drop|drop-all|dropAll|reset|fresh|db:drop|schema:drop|schema:fresh|migration:fresh",
            Destroy,
            WIPES,
        ),
        act(
            "?downgrade|down|down-to|rollback*|revert|redo|undo|*:rollback|*:down|*:revert|db:*:undo*",
            Destroy,
            ROLLS_BACK,
        ),
        act("?init-db|initdb|init_db --force|--drop", Destroy, WIPES),
        on(
            "?upgrade|up|update|migrate|apply|deploy|migrate:latest|migrate:up|db:migrate|migration:run|migration:up|\
             schema:sync|schema:update !?status|info|validate|diff|lint !--dry-run|--help",
            Code(migrate),
        ),
    ])
    .stops(
        "alembic downgrade base ;; flyway -url=x clean ;; npx knex migrate:rollback --all ;; diesel database reset ;; \
         typeorm schema:drop ;; migrate -path m -database x down ;; wp db reset --yes",
    )
    .passes("alembic upgrade head ;; flask run ;; sqlx migrate run"),
    program("supabase", Opaque)
        .rules(&[
            act("db reset", Destroy, WIPES),
            act("stop --no-backup", Destroy, "deletes the local database's volumes"),
            act("* delete|unset|down", Destroy, "deletes part of a Supabase project: {}"),
            act("db|functions|secrets|config push|deploy|set", Publish, "changes the live Supabase project"),
            act("projects api-keys", Secret, "prints the project's API keys"),
        ])
        .stops("supabase db reset ;; supabase db push ;; supabase projects delete abc")
        .passes("supabase start ;; supabase db diff"),
    program("turso pscale neonctl neon", Inert)
        .rules(&[
            act("* destroy|delete|reset", Destroy, "destroys the hosted database or branch {}"),
            on("db shell *", Code(|run, args| client(run, &args.operands, &[]))),
        ])
        .stops("turso db destroy shop ;; pscale branch delete shop main ;; turso db shell shop 'drop table a'")
        .passes("turso db list"),
];

/// Statements come from the command line, from files, or else from the input.
pub fn client(run: &mut Run, statements: &[&str], files: &[&str]) {
    // A password or an address among its words is how it signs in.
    let is_in_statement = statements.iter().any(|statement| !run.credentials(statement).is_empty());
    let is_from_dotenv = |word: &&String| run.credentials(word).iter().all(|it| it.picked_by.is_some());
    let signs_in: Vec<&String> = run.arguments().iter().filter(|_| !is_in_statement).filter(is_from_dotenv).collect();
    signs_in.into_iter().for_each(|word| run.keep_secrets_in(word));
    let mut texts: Vec<String> = files.iter().map(|file| run.peek(file)).collect();
    texts.extend(statements.iter().map(|&statement| statement.to_owned()));
    if texts.is_empty() {
        texts.push(run.stdin());
    }
    for text in &texts {
        let escapes = text
            .lines()
            .filter_map(|line| ["\\!", ".shell ", ".system "].iter().find_map(|mark| line.trim().strip_prefix(mark)));
        escapes.for_each(|code| run.shell_code(code, &[]));
        sql::judge(run, text);
    }
}

/// Code that runs inside an application, with its real database at hand.
fn console(run: &mut Run, args: &Args, language: Language) {
    let code = [args.values("-c|--command|--execute"), args.operands.clone()].concat().join("\n") + &run.stdin();
    run.inline(language, &code, &[]);
    if [".delete()", "->delete()", "::truncate(", "->truncate(", ".update_all"].iter().any(|call| code.contains(call)) {
        run.act(Destroy, "deletes or overwrites records in bulk");
    }
}

fn sqlite(run: &mut Run, args: &Args) {
    let file = args.first().unwrap_or(":memory:").trim_start_matches("file:").split('?').next().unwrap_or_default();
    let statements = [args.from(1), &args.values("-cmd|-c")].concat();
    if file == ":memory:" || run.is_scratch(file) {
        run.read(file);
        return run.opaque();
    }
    run.read(file);
    if sql::writes(&[statements.join(";\n"), run.stdin()].join(";\n")) && !args.has("-readonly") {
        run.write(file, Writing::Modify);
    }
    client(run, &statements, &args.values("-init"));
}

fn redis(run: &mut Run, args: &Args) {
    let typed = if args.operands.is_empty() { run.stdin() } else { args.operands.join(" ") };
    for line in run.filled(&typed).lines() {
        let is_bulk = !crate::read::holes::is_known(line) && is_any("del *|unlink *", &line.to_lowercase());
        if is_bulk
            || is_any(
                "flushall*|flushdb*|shutdown*|config set *|replicaof *|slaveof *|cluster reset*|eval *del*",
                line.trim().to_lowercase().as_str(),
            )
        {
            run.act(Destroy, format!("wipes or reconfigures a Redis server: {}", brief(&run.show(line))));
        }
    }
}

fn mongo(run: &mut Run, args: &Args) {
    let files = args.operands.iter().copied().filter(|word| word.ends_with(".js")).chain(args.values("-f|--file"));
    let code = files.map(|file| run.peek(file)).collect::<String>() + &args.values("--eval").concat() + &run.stdin();
    let code = run.filled(&code).replace(' ', "");
    if let Some(call) = [".drop(", ".dropDatabase(", ".dropUser(", ".deleteMany(", ".remove(", ".updateMany({},"]
        .iter()
        .find(|call| code.contains(**call))
    {
        run.act(Destroy, format!("deletes or overwrites MongoDB data in bulk, with {}…)", &call[1..]));
    }
}
