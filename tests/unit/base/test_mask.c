#include <time.h>

#include "base/mask.h"
#include "unit/unit.h"

/* Command lines as typed to a shell. What lies between << and >> must be hidden, and no more. */
static const char *const lines[] = {
    "env TOKEN=<<abc>> true --api-key=<<def>> postgres://user:<<ghi>>@db/x",
    "train --hf_token <<abc>> --wandb.api.key <<def>> --lr 3e-4",
    "a --apiKey=<<x1>> --APIKEY <<x2>> -PaSsWoRd <<x3>> --client-secret <<x4>> --auth <<u:p>>",
    "a --credentials <<abc>> --authorization=<<def>> --key <<ghi>> --passphrase <<123456>>",
    "env PGPASSWORD=<<a>> MYSQL_PWD=<<b>> SECRET_KEY_BASE=<<c>> API_KEY_2=<<d>> GH_PAT=<<e>> a",
    "env AWS_ACCESS_KEY_ID=<<abc>> AWS_SECRET_ACCESS_KEY=<</wJalrXUtnFEMI/K7MDENG/bPxRfiCY>> a",
    "env REDISCLI_AUTH=<<abc>> TOKEN_PROD=<<def>> DB_PASS=<<1234>> a",
    "java -Djavax.net.ssl.keyStorePassword=<<abc>> -Dspring.datasource.password=<<def>> Main",
    "keytool -storepass <<abc>> -list",
    "a --password '<<two words>>' '--secret=<<a b;c&d>>' --next",
    "a --password <<-x9Z>> --token <<pa$$w0rd>> --secret '<<$ECRET>>'",
    "a --password <<p\xc3\xa4ss\xe2\x82\xac>> caf\xc3\xa9 \xff",
    "docker run -e TOKEN=<<abc>> '--env=PASSWORD=<<a b>>' -p 80:80 --user 1000:1000 image",
    "kubectl create secret generic db --from-literal=password=<<abc>>",
    "helm install --set a=1,db.password=<<abc>>,b=2 chart",
    "srun --export=ALL,HF_TOKEN=<<abc>>,N=2 a",
    "mount -o user=ann,password=<<abc>>,vers=3 //h/s /mnt",
    "psql 'host=db password=<<abc>> dbname=x'",
    "a 'Server=db;Uid=ann;Pwd=<<abc>>;Database=x' 'AccountName=a;AccountKey=<<YWJj+/==>>;B=c'",
    "aws configure set aws_secret_access_key <<abc>>",
    "npm install --//registry.example/:_authToken=<<abc>>",
    "openssl enc -pass <<pass:abc>> -k <<def>>",
    "a --cache-key <<0f8fad5b-d9cb-469f-a165-70867728950e>> --api-keys <<a,b>>",
    /* URLs */
    "a redis://:<<abc>>@h:6379/0 amqp://u:<<p@ss>>@h/v https://u:<<a/b#c>>@h/x",
    "git clone https://x-access-token:<<abc>>@example.com/a.git",
    "git clone https://<<0123456789abcdef0123>>@example.com/a.git",
    "wget 'https://h/a?page=2&access_token=<<abc>>&x=1' 'https://h/?sv=1&sig=<<a%2Fb>>'",
    "wget 'https://h/a?X-Amz-Credential=<<a%2Fb>>&X-Amz-Signature=<<abc>>&X-Amz-Expires=60'",
    "a 'jdbc:mysql://h:3306/db?user=ann&password=<<abc>>' 'root:<<abc>>@tcp(h:3306)/db'",
    "a 'https://h/?next=%2Fa%3Ftoken%3D<<abc>>' 'https://h/?user[password]=<<abc>>'",
    "a mongodb://u:<<abc>>@h1:27017,h2:27017/db http://a:<<b>>@h,http://c:<<d>>@i",
    "curl https://hooks.slack.com/services/<<T000/B000/abcdefgh>>",
    /* Headers */
    "curl -H 'Authorization: Bearer <<abc>>' -H 'Accept: text/plain' https://h",
    "curl -H 'authorization:Basic <<YTpi>>' -H X-Api-Key:<<abc>> -H 'PRIVATE-TOKEN: <<def>>' u",
    "curl '--header=Proxy-Authorization: <<abc>>' -H 'Cookie: <<a=1; b=2>>' u",
    "git -c 'http.extraHeader=Authorization: Bearer <<abc>>' fetch",
    /* Tokens, in halves so that no scanner takes them for real */
    "a <<ghp"
    "_abcdefghijklmnopqrstuvwxyz0123456789>> <<hf"
    "_abcdefghijklmnopqrstuvwxyzABCDEFGH>>",
    "a <<sk"
    "-abcdefghijklmnopqrstuvwx>> --id=<<AKIA"
    "ABCDEFGHIJKLMNOP>> x",
    "a <<xoxb"
    "-1234-5678-abcdefgh>> <<glpat"
    "-abcdefghij0123456789>> <<sk-ant"
    "-api03-a_b-cdefg>>",
    "a <<eyJ"
    "hbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln>> <<AIza"
    "SyAbcdefghijklmnopqrstuvwxyz0123456>>",
    "a '-----BEGIN RSA PRIVATE"
    " KEY-----<<\nMIIB\nAAAA\n>>-----END RSA PRIVATE KEY-----'",
    /* Clients */
    "/usr/bin/mysql -u root -p<<abc>> -P 3306 db",
    "mysql -e 'select 1; select 2' -p<<abc>>",
    "sudo docker exec db mysqldump '-p<<a b>>' db",
    "curl -E client.pem:<<abc>> u",
    "curl -E client.pem u",
    "curl -u ann:<<abc>> -sSu bob:<<def>> --user=cy:<<ghi>> -udi:<<jkl>> -u <<key>>: u",
    "curl 'http://h/?a&b' --proxy-user ann:<<abc>>",
    "redis-cli -h mysql -p 6379 -a <<abc>> ping",
    "redis-cli AUTH <<abc>>",
    "redis-server --requirepass <<abc>> --port 1",
    "sshpass -p <<abc>> ssh -p 22 h",
    "sshpass -p<<abc>> scp -P 22 a h:",
    "docker login -u ann -p <<abc>> registry",
    "smbclient -U ann%<<abc>> //h/s",
    "ldapsearch -x -w <<abc>> -b dc=x",
    "wandb login <<abc>>",
    "sqlplus -s ann/<<abc>>@db @reports/daily.sql",
    "sh -c 'echo <<abc>> | sudo -S make install; echo done | sudo -s'",
    "python -c 'get(url, auth=<<(\"ann\", \"abc\")>>)'",
    "psql -c \"ALTER USER a PASSWORD '<<a b>>'\" -c \"CREATE USER a IDENTIFIED BY '<<c>>'\"",
    /* Scripts and JSON */
    "sh -c 'TOKEN=<<abc>> python train.py --lr 3 --password <<def>>; echo done'",
    "bash -lc 'export API_KEY=\"<<a b>>\" && run --token=<<abc>> | tee log'",
    "sh -c 'mysql -p<<abc>> db; mkdir -pv out; curl -u \"ann:<<a b>>\" u'",
    "sh -c \"mysql -p'<<a b>>' db && sshpass -p '<<c d>>' ssh -p 22 h\"",
    "sh -c 'curl -H \"Authorization: Bearer <<abc>>\" -H \"X-Api-Key: <<a b>>\" u'",
    "sh -c 'run --token \\\n  <<abc>> x\nSECRET=<<def>>\nls'",
    "sh -c \"run --password '<<it'\\\\''s a>>' x\"",
    "sh -c 'echo -n <<abc>> | docker login --password-stdin h'",
    "a --token:<<abc>> /password:<<def>> --tokenvalue=<<ghi>> Authorization: Bearer <<jkl>>",
    "a '[{\"name\":\"API_KEY\",\"value\":\"<<abc>>\"},{\"name\":\"N\",\"value\":\"b\"}]'",
    "ssh h 'TOKEN=<<abc>> run --fast'",
    "sh -c \"ssh h 'run --token <<abc>>'\"",
    "a '{\"api_key\": \"<<a\\\"b>>\", \"max_tokens\": 512, \"db\": {\"password\":<<1234>>}}'",
    "a '--config={\"token\":\"<<abc>>\",\"n\":1,\"secrets\":<<[\"a\", \"b\"]>>,\"m\":2}'",
    "a '{\"args\": [\"--token\", \"<<abc>>\"], \"cmd\": \"run --key <<def>>\",\"n\":1}'",
    "a '{\"headers\": {\"Authorization\": \"<<Bearer abc>>\"}}' \"{'secret': '<<a b>>'}\"",
    "sh -c 'curl -d \"{\\\"password\\\": \\\"<<a b>>\\\", \\\"n\\\": 1}\" u'",
    "python -c 'login(token=\"<<abc>>\", n=1); os.environ[\"HF_TOKEN\"] = \"<<def>>\"'",
    "a 'token: <<ab>>\r\nn: 1\r\npassword:\xc2\xa0<<c>>\r\n'",
    "a '{token: <<abc>>, n: 1}'",

    /* Look-alikes */
    "serve --max-tokens 512 --max_new_tokens=64 --max-num-batched-tokens 8192 MAX_TOKENS=100000",
    "serve --tokenizer meta/llama --tokenizer-mode auto TOKENIZERS_PARALLELISM=false",
    "train --eos-token '</s>' --pad_token_id 50256 --token-budget 4096 --num-key-value-heads 8",
    "train --text-key content --sort-key name --total-tokens 10B --use-auth-token train.py",
    "a --key /etc/ssl/a --key server.key --token-file tok --password-file=pw --keyfile k",
    "env GOOGLE_APPLICATION_CREDENTIALS=/home/ann/sa.json SSH_AUTH_SOCK=/tmp/ssh-AbC123/agent.1 a",
    "a --key keys/server --key id_rsa --key_padding_mask causal -Rpass=inline",
    "env PWD=/home/ann/work USE_AUTH=1 AUTH=false TOKEN= a",
    "cat secrets.txt tokens.json /etc/passwd password ./auth/token.py keys/id_rsa",
    "a --author ann --keyboard us --keyspace k --monkey george --bypass cache --passes 3",
    "a --password --verbose --token -v --auth-type basic --key-size 2048",
    "psql --no-password db -p 5432",
    "sort --key=2 --key 2,2n -u a:b",
    "ffmpeg -pass 1 -keyint_min 25 -i a.mp4",
    "mysql -u root -p db",
    "mkdir -p out/x -pv",
    "sshpass -f pw ssh -p 22 -o StrictHostKeyChecking=accept-new ann@h",
    "docker run --name mongo -p 27017:27017 auth-service:latest image:1@sha256:abc",
    "docker login --password-stdin registry",
    "curl -u ann http://auth:8080/token https://h:443/a@b 'http://[::1]:80/@x' ssh://git@h:22/a",
    "git clone git@example.com:a/b.git 0123456789abcdef0123456789abcdef01234567",
    "python hf_hub_download.py sk-learn-classification-model task-abcdefghijklmnopqrstuvwx",
    "sh -c 'run --token $TOKEN --key \"${KEY}\" --secret $(cat f) && test token == x'",
    "gcc -O2 -DKEY_SIZE=32 -o auth auth.c -lkeyutils -pthread",
    "a '{\"max_tokens\": 512, \"auth\": true, \"tokenizer\": \"gpt2\"}'",
    "a '' ' ' = : -",
};

static char *replaced(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
}

static GStrv words_of(const char *line)
{
    GStrv words = NULL;
    assert_true(g_shell_parse_argv(line, NULL, &words, NULL));
    return words;
}

static char *joined_and_freed(const char *separator, GStrv words)
{
    char *text = g_strjoinv(separator, words);
    g_strfreev(words);
    return text;
}

static gboolean differs(const char *got, const char *expected)
{
    if (!g_str_equal(got, expected))
        print_error("expected %s\n but got %s\n", expected, got);
    return !g_str_equal(got, expected);
}

TEST(the_secrets_of_arguments_are_hidden_and_nothing_else)
{
    int wrong = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *plain = replaced("<<|>>", lines[i], "");
        g_autofree char *hidden = replaced("<<.*?>>", lines[i], "***");
        g_auto(GStrv) argv = words_of(plain);
        g_autofree char *got = joined_and_freed("|", mask_arguments((const char *const *)argv));
        g_autofree char *expected = joined_and_freed("|", words_of(hidden));
        wrong += differs(got, expected);
    }
    assert_int_equal(wrong, 0);
}

TEST(only_a_scripts_operators_end_a_value_at_once)
{
    const char *argv[] = {"sh", "-c", "TOKEN=a;run --key b>out 'http://h/?secret=c&d'", "--key=e;f",
                          NULL};
    g_autofree char *got = joined_and_freed(" ", mask_arguments(argv));
    assert_string_equal(got, "sh -c TOKEN=***;run --key ***>out 'http://h/?secret=***' --key=***");
    g_autofree char *again = mask_text(got);
    assert_string_equal(again, got);
}

/* Earlier reports hold the words with spaces between them, and no quotes. */
TEST(a_joined_command_line_is_masked_as_its_words_are)
{
    int wrong = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *hidden = replaced("<<.*?>>", lines[i], "***");
        g_autofree char *expected = joined_and_freed(" ", words_of(hidden));
        g_autofree char *again = mask_text(expected);
        wrong += differs(again, expected);
        /* Where such a value ended cannot be told any more. */
        if (g_regex_match_simple("<<\\$|'[^' ]*<<[^>]* ", lines[i], G_REGEX_RAW, 0))
            continue;
        g_autofree char *plain = replaced("<<|>>", lines[i], "");
        g_autofree char *joined = joined_and_freed(" ", words_of(plain));
        g_autofree char *got = mask_text(joined);
        wrong += differs(got, expected);
    }
    assert_int_equal(wrong, 0);
}

TEST(a_secret_is_hidden_however_its_name_is_spelled_and_its_value_is_given)
{
    static const char *const names[][2] = {{"api", "key"},     {"access", "token"},
                                           {"db", "password"}, {"my", "secret"},
                                           {"basic", "auth"},  {"a", "credential"}};
    static const char *const separators[] = {"-", "_", ".", "", "__"};
    static const char *const forms[][3] = {{"--", "=", ""},
                                           {"--", " ", ""},
                                           {"-", "\t", "\r\n"},
                                           {"", "=", ";"},
                                           {"", "='", "'"},
                                           {"", " = \"", "\""},
                                           {"{\"", "\":\"", "\"}"},
                                           {"'", ": ", "'"},
                                           {"http://h/?", "=", "&a=1"},
                                           {"{\\\"", "\\\" : \\\"", "\\\"}"},
                                           {"\xef\xbb\xbf", "=", ""},
                                           {"{\r\n  \"", "\":\r\n    \"", "\"\r\n}"}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
#define PICK(array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]
    for (int i = 0; i < 5000; i++) {
        const char *const *parts = PICK(names), *const *form = PICK(forms);
        g_autofree char *name = g_strconcat(parts[0], PICK(separators), parts[1], NULL);
        for (char *letter = name; *letter; letter++)
            *letter = g_rand_int_range(random, 0, 4) < i % 5 ? g_ascii_toupper(*letter) : *letter;
        g_autofree char *value = g_strdup_printf("v%x+/=", g_rand_int(random));
        g_autofree char *text = g_strconcat("run ", form[0], name, form[1], value, form[2], NULL);
        g_autofree char *hidden = g_strconcat("run ", form[0], name, form[1], "***", form[2], NULL);
        g_autofree char *got = mask_text(text);
        assert_string_equal(got, hidden);
    }
}

static const char *const pieces[] = {
    "--token", "key_file", "password", "=",           ":",     " ",  "\t",  "\"", "'", "\\",
    "://",     "@",        "/",        ",",           ";",     "&",  "{",   "[",  "}", "a",
    "1",       "-",        "mysql ",   "-p",          "curl ", "-u", "sh ", "-c", "$", "sk-",
    "Bearer ", "cookie",   "eyJ",      "-----BEGIN ", "set ",  "\n", "*",   "$("};

TEST(masking_twice_is_masking_once)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = i % 24; count > 0; count--)
            g_string_append(text, PICK(pieces));
        g_autofree char *once = mask_text(text->str);
        g_autofree char *twice = mask_text(once);
        assert_string_equal(once, twice);
        g_auto(GStrv) argv = g_strsplit(text->str, "\t", -1);
        g_auto(GStrv) masked = mask_arguments((const char *const *)argv);
        g_auto(GStrv) again = mask_arguments((const char *const *)masked);
        assert_int_equal(g_strv_length(masked), g_strv_length(argv));
        assert_true(g_strv_equal((const char *const *)masked, (const char *const *)again));
    }
}

static clock_t cpu_time_to_mask(const char *start, const char *unit, size_t size)
{
    g_autoptr(GString) text = g_string_new(start);
    while (text->len < size)
        g_string_append(text, unit);
    clock_t before = clock();
    g_free(mask_text(text->str));
    g_strfreev(mask_arguments((const char *[]){text->str, NULL}));
    return clock() - before;
}

/* Sixteen times the text would take 256 times as long if each piece had the rest read again. */
TEST(time_grows_in_proportion_to_the_length)
{
    static const char *const units[] = {"key_file=",
                                        "key_file=\"",
                                        "token={",
                                        "--token ",
                                        "--key-file -",
                                        "a:",
                                        "a://",
                                        "a://b:1",
                                        "sk-",
                                        "\\",
                                        " ",
                                        ";a",
                                        "cookie: a=1; ",
                                        "-u ",
                                        "-p'",
                                        "-----BEGIN ",
                                        "key_file:[",
                                        "token=$(",
                                        "/",
                                        "1",
                                        "token=,",
                                        "x-key:a;",
                                        "echo { --with-token ",
                                        "\"key\" "};
    static const char *const starts[] = {"", "curl mysql token=", "a://b:", "sh -c "};
    for (size_t i = 0; i < G_N_ELEMENTS(units) * G_N_ELEMENTS(starts); i++) {
        const char *unit = units[i / G_N_ELEMENTS(starts)],
                   *start = starts[i % G_N_ELEMENTS(starts)];
        clock_t small = cpu_time_to_mask(start, unit, 1 << 12);
        clock_t large = cpu_time_to_mask(start, unit, 1 << 16);
        if (large > 80 * small + CLOCKS_PER_SEC / 100)
            fail_msg("'%s' after '%s' took %ld ticks, then %ld", unit, start, small, large);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_secrets_of_arguments_are_hidden_and_nothing_else),
        cmocka_unit_test(only_a_scripts_operators_end_a_value_at_once),
        cmocka_unit_test(a_joined_command_line_is_masked_as_its_words_are),
        cmocka_unit_test(a_secret_is_hidden_however_its_name_is_spelled_and_its_value_is_given),
        cmocka_unit_test(masking_twice_is_masking_once),
        cmocka_unit_test(time_grows_in_proportion_to_the_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
