# Values near the edge of a syntax, for the fields whose names have one of the words before them.
address cidr gateway source subnet network destination ip except src dst prefixes target nameservers endpoints routerid servers name:
  [192.0.2.1, 192.0.2.1/24, 192.0.2.0/24, 192.0.2.0/33, 192.0.2.01, 192.0.2, 0.0.0.0, 0.0.0.0/0, "!10.0.0.0/8",
   10.0.0.0/7, 10.1.0.0/16, 10.0.0.0/29, 10.0.0.0/255.0.0.0, "::", "fd00::1", "fd00::/64", "fe80::1%eth0", example.com]
url endpoint manifests issuers:
  ["https://example.com:6443", "HTTPS://example.com/", "example.com:6443", "192.0.2.1:6443", "https://:6443", "[fd00::1]:80",
   "https://example.com:99999", "https://example.com:port", "https://[fd00::1]:6443", "https://fd00::1:6443", "https://a b",
   "tcp://192.0.2.1", "tcp://192.0.2.1:514/x", "udp://192.0.2.1:514/", "grpc://example.com", "https://example.com/%zz", /path, example.com]
size memory cpu:
  [1GB, 100GiB, 1.5 tb, 10Gi, "1,000", 10GiBs, GB, -1GB, 50%, -50%, 150%, "0", "> 1GB", "=> 1GB", 500m]
match expression:
  ['disk.transport == "nvme"', 'disk.transport = "nvme"', disk.transport == nvme, disk.size > 100 * GB, disk.size > 100GB,
   "disk.size >= 100u * GiB && !disk.rotational", disk.size, 'disk.type == "ssd"', system_disk, "true", (system_disk,
   "'/dev/a' in disk.symlinks", 'disk.symlinks.exists(it, it.startsWith("/dev"))', 'glob("a*", disk.model)', disk.rotational and true,
   'volume.name == "xfs" || disk.cdrom', 'link.driver == "e1000"', 'link.permanent_addr == "00:01"', link.type == 1, 'disk.model.size() > 2 ? true : false']
image:
  ["example.com/a:v1.26.0", "example.com/a:v1.32.1", "example.com/a:v1.35.0-fat", "example.com/a:v1.38.0", "example.com/a:latest", example.com/a, Example/A]
key secret crt cert ca:
  [Y3J0, not base64, MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=, CERT, KEY]
ports table hardwareaddr duidraw:
  [80, 0, 70000, "80", 80-90, 90-80, 8080, main, unspec, "253", "02:00:5e:00:53:01", 02-00-5e]
name domain containers link interface labels taints add drop environment paths:
  [eth0, eth1, bond0, web, data, main, a_b, A-b, a b, a/b, a/b/c, -a, .a, a., net%d, "%d", "32500", ssl/a, ../a, /a, hosts, CAP_NET, ALL, A=b,
   NoExecute, "a:NoSchedule", "a:b", a-name-of-thirty-five-characters-xx, a-name-that-has-sixty-four-characters-which-is-one-too-many-xxxx]
