import sys

print("\033]0;a new title\007\033[2J\033[31mred\033[0m bell\007 back\bspace \x9b31m", flush=True)
sys.stdout.buffer.write(b"not text \xff\n10%\r99%\n")
sys.stdout.buffer.flush()
print("wide 模型 and \u202e reversed", file=sys.stderr)
print("you said", input("name? "))
