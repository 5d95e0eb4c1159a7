//! Random expressions. In a form, `@` and a letter stand for an expression of that kind.

use rand::{Rng, rngs::StdRng, seq::SliceRandom};

/// What the forms refer to. The engine gets a value for each `hidden_*`, and we do not.
pub const DECLARATIONS: &str = r#"
variable "hidden_text" {}
variable "hidden_number" {}
variable "hidden_list" {}
variable "names" {
  type    = set(string)
  default = ["b", 1, "a", "b", true]
}
variable "ports" {
  type    = list(number)
  default = ["080", 443, "1.50"]
}
variable "none" {
  type    = list(object({ id = string }))
  default = []
}
variable "absent" {
  type    = map(string)
  default = null
}
variable "loose" {
  type    = map(any)
  default = { a = 1, b = "two" }
}
variable "peers" {
  type = map(object({
    id   = string
    on   = optional(bool, "true")
    tags = optional(list(string))
    more = optional(object({ size = optional(number, 2) }), {})
  }))
  default = { a = { id = 1, dropped = 1 }, b = { id = "x", on = false, tags = [2] } }
}
locals {
  partly   = { a = "known", b = var.hidden_text, n = 1, l = [var.hidden_number, "x"] }
  template = "$${a}:%%{ for x in b ~} $${x} %%{~ endfor }"
}
"#;

pub const HIDDEN: &str = "hidden_text = \"h\"\nhidden_number = 7\nhidden_list = [\"p\", \"q\"]\n";

pub const FILES: [(&str, &str); 7] = [
    ("a.txt", "one\n"),
    ("windows.txt", "\u{feff}e\u{301}\r\ntwo\r\n"),
    ("data/net.yaml", "net: {path: ../net.tfstate, size: 010}\nlist:\n  - yes\n  - 1.10\n"),
    ("data/windows.yaml", "\u{feff}a: 1\r\nb: |\r\n  x\r\n  y\r\nc: 'z'"),
    ("data/deep/.b.json", "{\"a\": [1e2, null]}"),
    ("page.tftpl", "${a}\n%{ for k, x in b ~}\n  - ${k}=${upper(x)}\n%{ endfor ~}\n$${kept}\n"),
    ("only.tftpl", "${b}"),
];

/// A letter, its forms without further expressions, and its other forms. One form a line, or
/// several with ` ¦ ` between them. `¶` is a line break.
const KINDS: [(char, &str, &str); 17] = [
    (
        's',
        r#""" ¦ "a" ¦ "b" ¦ "Hello wOrld" ¦ "a,b,,c" ¦ " x\t\n" ¦ "v1.20.3" ¦ "12" ¦ "1" ¦ "true" ¦ "-0.50"
        "../a//b/" ¦ "/x/y.tf" ¦ "é" ¦ "e\u0301ß" ¦ "İǆΣ" ¦ "日本 語" ¦ "👩‍👩‍👧🇩🇪" ¦ "<a&\"b\\>" ¦ "$${x}%%{y}"
        "l1\r\nl2\r\n" ¦ "a_b-c d'e" ¦ "\u0001\u2028" ¦ var.peers.a.id ¦ var.loose.a ¦ local.partly.a ¦ terraform.workspace"#,
        r#""${@a}" ¦ "x${@s}y${@n}" ¦ " a ${~ @s ~} b " ¦ "%{ if @b } y %{~ else ~} n %{ endif }"
        "%{ for k, v in @m }${k}=${v},%{ endfor }" ¦ "%{ for v in @l ~} ${v} %{~ endfor }"
        (<<E¶  a ${@s}¶  %{~ if @b ~}  ¶¶  b¶  %{~ endif }¶E¶)
        (<<-E¶    a¶  ¶¶      ${@s}¶    %{ for v in @l }¶     ${v}¶    %{ endfor }¶    E¶)
        (<<-E¶    %{ for v in @l ~}¶      ${v}¶  %{ endfor ~}¶    z¶  E¶) ¦ (<<-E¶  cat <<-X¶  ${@n}¶  X¶  E¶)
        (@b ? @s : @s) ¦ (@b ? @n : @s) ¦ (@b ? @s : null) ¦ @l[@i] ¦ @m[@k] ¦ (@m).a ¦ (@l).0
        basename(@s) ¦ dirname(@s) ¦ chomp(@s) ¦ indent(@i, @s) ¦ join(@s, @l) ¦ join("/", @l, @l) ¦ lower(@s) ¦ upper(@s)
        title(@s) ¦ strrev(@s) ¦ substr(@s, @i, @i) ¦ trim(@s, @s) ¦ trimprefix(@s, @k) ¦ trimsuffix(@s, @k) ¦ trimspace(@s)
        replace(@s, @k, @s) ¦ replace(@s, "", "-") ¦ replace(@s, "/${@r}/", "[$1|$${1}x|$1x|$$|$n|$]") ¦ regex(@r, @s)
        format("%s-%v-%d%%", @s, @a, @i) ¦ format("%5s|%-5.2s|%q|%05v", @s, @s, @s, @n) ¦ format("%[2]s%[1]v%s", @n, @s)
        format("%03d %+d % d %-4d|%x %X %o %b", @i, @i, @i, @i, @i, 255, @i, @i) ¦ format("%f %.1f %08.2f %.0f", @n, @n, @n, @n)
        format("%#v %t", @a, @b) ¦ format(@s, @l...) ¦ format("%v", @n) ¦ pathexpand(@s) ¦ abspath("/${@k}/../b/") ¦ tostring(@a)
        base64encode(@s) ¦ base64decode(base64encode(@s)) ¦ base64decode(@s) ¦ urlencode(@s) ¦ jsonencode(@a) ¦ yamlencode(@a)
        urldecode(urlencode(@s)) ¦ urldecode(@s) ¦ base64gunzip("H4sIAAAAAAAAA0tMSgYAwkEkNQMAAAA=")
        textencodebase64(@s, "UTF-16LE") ¦ textdecodebase64(textencodebase64(@s, "UTF-16LE"), "UTF-16LE")
        md5(@s) ¦ sha1(@s) ¦ sha256(@s) ¦ sha512(@s) ¦ base64sha256(@s) ¦ base64sha512(@s) ¦ uuidv5("dns", @s)
        uuidv5("743ac3c0-3bf7-4a5b-9e6c-59360447c757", @s) ¦ cidrhost(@c, @i) ¦ cidrnetmask(@c) ¦ cidrsubnet(@c, @i, @i)
        formatdate("YYYY-YY MMMM MMM MM M DD D EEEE EEE hh h HH H AA aa mm m ss s ZZZZZ ZZZZ ZZZ Z 'o''c' ''", @t)
        formatdate(@s, @t) ¦ timeadd(@t, "-1.5h10m") ¦ timeadd(@t, "${@n}s") ¦ coalesce(@s, @s) ¦ coalesce(null, @n, @s)
        element(@l, @i) ¦ lookup(@m, @k, @s) ¦ lookup(@m, @k) ¦ one(@l) ¦ nonsensitive(sensitive(@s)) ¦ core::upper(@s)
        file(@p) ¦ filebase64(@p) ¦ filemd5(@p) ¦ filesha1(@p) ¦ filesha256(@p) ¦ filesha512(@p) ¦ filebase64sha256(@p)
        filebase64sha512(@p) ¦ templatefile("page.tftpl", { a = @s, b = @l }) ¦ templatestring(local.template, { a = @s, b = @l })"#,
    ),
    (
        'n',
        r#"0 ¦ 1 ¦ 2 ¦ 3 ¦ -7 ¦ 10 ¦ 0.5 ¦ 2.50 ¦ -1.25 ¦ 0.1 ¦ 1e3 ¦ 1e-7 ¦ 1234567 ¦ 9007199254740993
        123456789012345678901234567890 ¦ 0.30000000000000000001 ¦ var.ports[0] ¦ var.peers.a.more.size ¦ local.partly.n"#,
        r#"(@n + @n) ¦ (@n - @n) ¦ (@n * @n) ¦ (@n / @n) ¦ (@n % @n) ¦ (-(@n)) ¦ (@i - @i * @i - @i) ¦ (@i + 8 / 2 % 3 * @i)
        (- length(@l) + @i) ¦ (@b ? @n : @n) ¦ abs(@n) ¦ ceil(@n) ¦ floor(@n) ¦ ceil(@n / 3) ¦ floor(@n * 0.3 + 0.1) ¦ signum(@n)
        max(@n, @n) ¦ min(@N...) ¦ pow(@i, @i) ¦ ceil(log(@n, 2)) ¦ log(pow(2, 5), 2) ¦ parseint(@s, 16) ¦ sum(@N)
        length(@s) ¦ length(@l) ¦ length(@m) ¦ (length(@l) + @n) ¦ (length(@s) / 4) ¦ index(@l, @k) ¦ tonumber(@s) ¦ timecmp(@t, @t)"#,
    ),
    (
        'b',
        "true ¦ false ¦ var.peers.a.on ¦ var.peers.b.on",
        r#"(@a == @a) ¦ (@a != null) ¦ (@n < @n) ¦ (@n >= @n) ¦ (@b && @b) ¦ (@b || @b) ¦ (!@b) ¦ (!@b && @b || @i > @i == @b)
        (@l == ["a", "b"]) ¦ (var.absent != null && var.absent.a == "") ¦ can(@a) ¦ alltrue([@b, @b]) ¦ anytrue([@b, null])
        contains(@l, @k) ¦ contains(@N, @n) ¦ startswith(@s, @k) ¦ endswith(@s, @k) ¦ strcontains(@s, @k) ¦ tobool(@s)
        issensitive(@a) ¦ fileexists(@p) ¦ cidrcontains(@c, cidrhost(@c, 1)) ¦ cidrcontains(@c, @c) ¦ can(regex(@r, @s))"#,
    ),
    (
        'l',
        r#"[] ¦ ["a"] ¦ ["a", "b"] ¦ ["b", "", "é", "a", "b"] ¦ var.names ¦ tolist(["b", "a"]) ¦ var.none[*].id ¦ ["a", 1, true]"#,
        r#"[@s, @s] ¦ [@s, null] ¦ [for v in @l : upper(v)] ¦ [for k, v in @l : "${k}${v}" if @b] ¦ [for k, v in @m : k if v != @k]
        (@b ? @l : @l) ¦ (@b ? @l : []) ¦ (@b ? @l : null) ¦ @o[*].id ¦ (@o).*.id ¦ @s[*] ¦ tolist(@l) ¦ toset(@l) ¦ compact(@l)
        concat(@l, @l) ¦ coalescelist(@l, @l) ¦ distinct(@l) ¦ flatten([@l, [@l, @s]]) ¦ keys(@m) ¦ values(@m) ¦ reverse(@l)
        slice(@l, 0, @i) ¦ sort(@l) ¦ split(@k, @s) ¦ split("", @s) ¦ formatlist("%s=%v", @l, @n) ¦ regexall(@r, @s)
        setunion(@l, @l) ¦ setintersection(@l, @l) ¦ setsubtract(@l, @l) ¦ matchkeys(["x", "y"], ["a", "b"], @l)
        cidrsubnets(@c, @i, 4, 2) ¦ fileset(path.module, @g) ¦ fileset("data/", @g)"#,
    ),
    (
        'N',
        "[3, 1, 2] ¦ [10, 9, 9] ¦ var.ports",
        "[@n, @n] ¦ toset(@N) ¦ range(@i) ¦ range(@i, @i) ¦ range(@i, 4, 0.5) ¦ [for v in @N : v * 2]",
    ),
    (
        'm',
        r#"{} ¦ { a = "x" } ¦ { b = "1", a = "2" } ¦ { a = 1, "é" = true, 2 = "z" } ¦ var.loose ¦ { a = 1, "a" = 2, ("a") = 3, null = 4 }"#,
        r#"{ a = @s, (@k) = @s } ¦ { for v in @l : v => @s } ¦ { for k, v in @m : "${k}x" => v if @b } ¦ (@b ? @m : @m) ¦ (@b ? @m : {})
        merge(@m, @m) ¦ merge(@m, null, var.absent) ¦ merge([@m, @m]...) ¦ tomap(@m) ¦ zipmap(["a", @k], [@s, @s]) ¦ zipmap(@l, @l)"#,
    ),
    (
        'o',
        r#"values(var.peers) ¦ var.none ¦ [{ id = "b" }, { id = 1 }] ¦ csvdecode("id,n\r\n\"a,\"\"b\",1\n\nc,\n")"#,
        "[{ id = @s, n = @n }, { id = @s, n = @i }] ¦ toset(@o) ¦ tolist(@o) ¦ [for v in @l : { id = v }] ¦ (@b ? @o : @o)",
    ),
    (
        'a',
        "null ¦ var.peers ¦ var.absent ¦ var.peers.a.tags",
        r#"@s ¦ @n ¦ @b ¦ @l ¦ @m ¦ @o ¦ @N ¦ [@a, @a] ¦ { a = @a, b = @a } ¦ (@b ? @a : @a) ¦ try(@a, @a) ¦ try(@m.b, @l[2], "neither")
        { for v in @l : length(v) => v... } ¦ @a[*] ¦ (@o).*.id[0] ¦ [{ a = @o }][*].a[*].id ¦ tolist([@a, @a]) ¦ toset([@l, @l]) ¦ toset([@m, @m])
        tomap({ a = @a, b = @a }) ¦ coalesce(@a, @a) ¦ lookup(@m, @k, @a) ¦ chunklist(@l, @i) ¦ setproduct(@l, @N) ¦ transpose({ a = @l, b = @l })
        jsondecode(jsonencode(@a)) ¦ jsondecode(@s) ¦ yamldecode(jsonencode(@a)) ¦ yamldecode(@y) ¦ yamldecode("k: ${@y}") ¦ yamldecode("- ${@y}\n- ${@y}\n")
        yamldecode(file(@p)) ¦ csvdecode(@s) ¦ ephemeralasnull(@a) ¦ templatefile("only.tftpl", { b = @a })
        convert(@l, set(string)) ¦ convert(@a, list(any)) ¦ convert(@a, map(any)) ¦ convert(@o, list(object({ id = any, n = optional(string) })))
        (@b ? @a : @h) ¦ [@h, @a][1] ¦ merge(@h, @m).a ¦ lookup(@h, "a", @s) ¦ length(@h) ¦ (@b ? @h : {}).n ¦ keys(@h) ¦ try(@h.a, 1)
        tomap({ a = @a, b = @h }).a ¦ (@b ? { a = @a, b = @h } : { a = @a, b = @a }).a ¦ [for k, v in @h : k] ¦ coalesce(@a, @h) ¦ (@b || @h == 1)"#,
    ),
    (
        'h',
        "local.partly ¦ local.partly.l ¦ var.hidden_text ¦ var.hidden_number ¦ var.hidden_list",
        "{ a = @a, n = 2, b = @h } ¦ concat(@l, [@h]) ¦ merge(local.partly, @m) ¦ values(local.partly)",
    ),
    ('i', "0 ¦ 1 ¦ 1 ¦ 2 ¦ 2 ¦ 3 ¦ 8 ¦ -1 ¦ -3", ""),
    ('k', r#""a" ¦ "a" ¦ "b" ¦ "," ¦ "é" ¦ "v""#, ""),
    (
        'c',
        r#""10.1.2.3/16" ¦ "192.168.0.0/30" ¦ "10.0.0.0/8" ¦ "fd00:0:0:1::/56" ¦ "0.0.0.0/0" ¦ "10.0.0.1" ¦ "010.0.0.0/8""#,
        "",
    ),
    (
        't',
        r#""2024-02-29T00:05:09Z" ¦ "1999-12-31T23:59:59.75-07:30" ¦ "2024-02-29T12:05:09+12:00" ¦ "2023-02-29T00:00:00Z" ¦ "2024-01-02""#,
        "",
    ),
    (
        'r',
        r#""[a-z]+" ¦ "^v(\\d+)\\.(\\d+)" ¦ "(?P<n>\\w)(?P<m>,)?" ¦ "(?i)h.l*" ¦ "b*" ¦ "(a)|(b)" ¦ "\\s+$" ¦ "." ¦ "[[:upper:]]|\\bb" ¦ "a**" ¦ "(?<n>.)(.)""#,
        "",
    ),
    (
        'p',
        r#""a.txt" ¦ "${path.module}/windows.txt" ¦ "${path.cwd}/data/net.yaml" ¦ "data/x/../windows.yaml" ¦ "../app/data/deep/.b.json" ¦ "missing" ¦ "data""#,
        "",
    ),
    (
        'g',
        r#""*.txt" ¦ "**/*.yaml" ¦ "data/**" ¦ "**/*.{json,txt}" ¦ "*/*" ¦ "[a-n]*.?aml" ¦ "a.txt" ¦ "../*.txt" ¦ "no/*" ¦ "./deep/*""#,
        "",
    ),
    (
        'y',
        r##""y" ¦ "Off" ¦ "tRue" ¦ "~" ¦ "" ¦ "010" ¦ "0o17" ¦ "0x1F" ¦ "1_000" ¦ "+1e3" ¦ "1." ¦ "1.10" ¦ "1.2.3" ¦ "'1'" ¦ "2001-1-2" ¦ "12:30"
        "2001-01-02T03:04:05.5+01:00" ¦ "[a, {b: c}, ]" ¦ "{1.50: a, y: b}" ¦ "a # note" ¦ "|-\n  a\n   b\n" ¦ ">\n  a\n  b\n" ¦ "|\n  a" ¦ ">+\n  a\n\n  b" ¦ "|\n  a\n# end" ¦ "!!str 1"
        "{a: &x {b: 1}, c: {b: 2, <<: *x, d: *x}}" ¦ "\"a\\tb\\u00e9\"" ¦ "a: b: c" ¦ "[http://x:1/y, a:b]" ¦ "{a:1}" ¦ "[!a, b]" ¦ "\"a\\" ¦ "a\n---\nb""##,
        "",
    ),
];

pub struct Grammar<'a> {
    pub random: StdRng,
    /// The functions that the engine lacks.
    pub lacking: &'a [&'a str],
}

fn forms(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(" ¦ ")).map(str::trim).filter(|form| !form.is_empty())
}

impl Grammar<'_> {
    fn usable(&self, text: &'static str) -> Vec<&'static str> {
        let is_usable = |form: &&str| !self.lacking.iter().any(|name| form.starts_with(name));
        forms(text).filter(is_usable).collect()
    }

    /// Every form that has expressions in it.
    pub fn all_forms(&self) -> Vec<&'static str> {
        KINDS.iter().flat_map(|(_, _, nested)| self.usable(nested)).collect()
    }

    pub fn fill(&mut self, form: &str, depth: usize) -> String {
        let mut parts = form.split('@');
        let mut text = parts.next().unwrap().replace('¶', "\n");
        for part in parts {
            let (letter, rest) = part.split_at(1);
            let letter = if self.random.gen_bool(0.04) { "a" } else { letter };
            let (_, leaves, nested) = KINDS.iter().find(|kind| letter.starts_with(kind.0)).unwrap();
            // Most values of any kind are of one of the other kinds.
            let goes_on = self.random.gen_bool(if letter == "a" { 0.9 } else { 0.5 });
            let mut choices = self.usable(if depth > 0 && goes_on { nested } else { leaves });
            if letter == "a" && goes_on && (depth == 0 || self.random.gen_bool(0.5)) {
                choices = vec!["@s", "@n", "@b", "@l", "@m", "@o"];
            } else if choices.is_empty() {
                choices = self.usable(leaves);
            }
            let inner = *choices.choose(&mut self.random).unwrap();
            let inner = self.fill(inner, depth.saturating_sub(1));
            text += &if rest.starts_with(['.', '[']) { format!("({inner})") } else { inner };
            text += &rest.replace('¶', "\n");
        }
        text
    }
}
